"""Calling GDAL, through pyogrio. That imports pandas, so only the formats that need it import this module."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyogrio
from pyogrio import errors

from toposhape.errors import InputError, ToposhapeError
from toposhape.feedback import notice

_SETTINGS = {
    "GML_DOWNLOAD_SCHEMA": "NO",  # reading a local file must not reach the network
    "OGR_WKT_PRECISION": "17",  # digits that give back the same double
    "OGR_GEOJSON_MAX_OBJ_SIZE": "0",  # the limit on vertices applies instead
}

# Warnings that do not concern the user, or that this package deals with itself.
_EXPECTED = re.compile(
    r"'crs' was not provided|Measured \(M\) geometry types|Several features with id|does not support open option"
    r"|non conformant file extension|Non-conformant content for record"
)


@contextmanager
def gdal_calls(failure: str, remedy: str = "", error: type[ToposhapeError] = InputError) -> Iterator[None]:
    """Turn GDAL's errors into `error`, and its warnings into notices."""
    before = {name: pyogrio.get_gdal_config_option(name) for name in _SETTINGS}
    pyogrio.set_gdal_config_options(_SETTINGS)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", module=r"pyogrio|contextlib|toposhape\.files")
            yield
    except (errors.DataSourceError, errors.DataLayerError, pa.ArrowException, OSError, UnicodeError) as cause:
        reason = str(cause).split("; It might help")[0].strip().rstrip(".")
        raise error(f"{failure}: {reason}. {remedy}".strip()) from cause
    finally:
        pyogrio.set_gdal_config_options(before)
    messages = dict.fromkeys(str(warning.message) for warning in caught)
    for message in [message for message in messages if not _EXPECTED.search(message)][:3]:
        notice(f"GDAL: {message}")
