"""National formats. To add a country, add a `Profile` to `PROFILES`."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """Where a national GML format keeps its current ground-level polygons, their ids and their classes."""

    title: str
    signature: bytes
    """Found near the start of every file."""
    crs: str
    features: Mapping[str, str]
    """Each kind of feature's element, and the element inside it that holds its outline."""
    attributes: Mapping[str, tuple[str, str]]
    """Each column's path of elements inside a feature, and its type, both as in GDAL's .gfs files."""
    id_column: str
    """Rows with the same value here are one feature."""
    keep: str
    """An SQL condition on the attributes and on ``feature``, the element's name."""
    classes: Mapping[str, str]
    """Each class's SQL condition. The first that holds decides."""


def _group(*names: str) -> str:
    return "(" + " OR ".join(f"descriptiveGroup LIKE '%\"{name}\"%'" for name in names) + ")"


OSMM = Profile(
    title="Ordnance Survey MasterMap",
    signature=b"ordnancesurvey.co.uk/xml/namespaces/osgb",
    crs="EPSG:27700",
    features={"TopographicArea": "polygon"},
    attributes={
        "featureCode": ("featureCode", "Integer"),
        "version": ("version", "Integer"),
        "versionDate": ("versionDate", "Date"),
        "theme": ("theme", "StringList"),
        "calculatedAreaValue": ("calculatedAreaValue", "Real"),
        "changeDate": ("changeHistory|changeDate", "StringList"),
        "reasonForChange": ("changeHistory|reasonForChange", "StringList"),
        "descriptiveGroup": ("descriptiveGroup", "StringList"),
        "descriptiveTerm": ("descriptiveTerm", "StringList"),
        "make": ("make", "String"),
        "physicalLevel": ("physicalLevel", "Integer"),
    },
    id_column="fid",
    keep=f"{_group('Landform')} IS NOT 1 AND physicalLevel IS NOT 51",  # both lie on top of other polygons
    classes={
        "building": _group("Building", "Glasshouse"),
        "road": _group("Road Or Track"),
        "roadside": _group("Roadside"),
        "path": _group("Path"),
        "water": _group("Inland Water", "Tidal Water"),
        "rail": _group("Rail"),
        "structure": _group("Structure"),
        "natural": _group("Natural Environment"),
        "garden": f"{_group('General Surface')} AND make = 'Multiple'",
        "open_land": f"{_group('General Surface')} AND make = 'Natural'",
        "paved": f"{_group('General Surface')} AND make = 'Manmade'",
    },
)

BGT = Profile(
    title="the Dutch BGT",
    signature=b"geostandaarden.nl/imgeo",
    crs="EPSG:28992",
    features={
        "BuildingPart": "geometrie2dGrondvlak",
        "TrafficArea": "geometrie2dWegdeel",
        "AuxiliaryTrafficArea": "geometrie2dOndersteunendWegdeel",
        "PlantCover": "geometrie2dBegroeidTerreindeel",
        "OnbegroeidTerreindeel": "geometrie2dOnbegroeidTerreindeel",
        "Waterdeel": "geometrie2dWaterdeel",
        "OndersteunendWaterdeel": "geometrie2dOndersteunendWaterdeel",
        "BridgeConstructionElement": "geometrie2dOverbruggingsdeel",
        "Kunstwerkdeel": "geometrie2dOverigeConstructie",
        "OverigBouwwerk": "geometrie2dOverigeConstructie",
        "Scheiding": "geometrie2dOverigeConstructie",
        "OngeclassificeerdObject": "geometrie2dOngeclassificeerdObject",
    },
    attributes={
        "lokaalID": ("identificatie|NEN3610ID|lokaalID", "String"),
        "bronhouder": ("bronhouder", "String"),
        "creationDate": ("creationDate", "Date"),
        "terminationDate": ("terminationDate", "String"),
        "eindRegistratie": ("eindRegistratie", "String"),
        "relatieveHoogteligging": ("relatieveHoogteligging", "Integer"),
        "bgt-status": ("bgt-status", "String"),
        "plus-status": ("plus-status", "String"),
        "function": ("function", "String"),
        "bgt-class": ("class", "String"),
        "surfaceMaterial": ("surfaceMaterial", "String"),
        "bgt-fysiekVoorkomen": ("bgt-fysiekVoorkomen", "String"),
        "bgt-type": ("bgt-type", "String"),
        "plus-type": ("plus-type", "String"),
        "identificatieBAGPND": ("identificatieBAGPND", "String"),
    },
    id_column="lokaalID",
    keep="""relatieveHoogteligging = 0 AND eindRegistratie IS NULL AND terminationDate IS NULL
        AND coalesce("plus-status", '') NOT IN ('plan', 'historie')""",
    classes={
        "building": "feature = 'BuildingPart'",
        "water": "feature = 'Waterdeel'",
        "roadside": """feature = 'AuxiliaryTrafficArea' OR feature = 'TrafficArea'
            AND function IN ('voetpad', 'voetpad op trap', 'voetgangersgebied', 'fietspad', 'ruiterpad')""",
        "land": """feature IN ('PlantCover', 'OnbegroeidTerreindeel', 'OndersteunendWaterdeel')
            OR feature = 'TrafficArea' AND function IN ('inrit', 'parkeervlak')""",
        "rail": "feature = 'TrafficArea' AND function = 'spoorbaan'",
        "road": "feature = 'TrafficArea'",
        "structure": "feature IN ('BridgeConstructionElement', 'Kunstwerkdeel', 'OverigBouwwerk', 'Scheiding')",
    },
)

PROFILES = {"osmm": OSMM, "bgt": BGT}
