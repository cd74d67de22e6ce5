"""Imports of the optional libraries."""

import importlib
from types import ModuleType

from .errors import InputError


def require(module: str, purpose: str, extra: str = "workbench") -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        library = (error.name or module).partition(".")[0]
        raise InputError(f"{purpose} needs {library}: in pedsight's folder, pip install '.[{extra}]'") from None
