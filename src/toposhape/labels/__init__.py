"""Labels as numbered classes, whatever their type and spelling."""

from toposhape.labels.class_map import ClassMap, class_map_file, read_class_map
from toposhape.labels.encoding import LabelEncoder, Labels
from toposhape.labels.names import class_names, label_text, spelling_key, typed_labels

__all__ = [
    "ClassMap",
    "LabelEncoder",
    "Labels",
    "class_map_file",
    "class_names",
    "label_text",
    "read_class_map",
    "spelling_key",
    "typed_labels",
]
