"""The model file: LightGBM's own text with one JSON line added. See docs/model-format.md."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import TypeAlias

from .._common.array_types import Record
from .._common.pickling import FORMAT_VERSION
from .._lightgbm import model_text
from . import format_1

StrPath: TypeAlias = str | os.PathLike[str]

_OURS = "ordinal_native:"


def _checksum(trees: str, record: Record) -> str:
    content = trees + json.dumps(record, sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()


def _refuse(value: object) -> None:
    raise TypeError(
        f"{value!r} cannot be written to a model file, which holds only numbers and text: "
        "use such levels and parameters, or pickle the model."
    )


def write(path: StrPath, record: Record) -> None:
    """Replace the file in one step, so that a failure leaves the earlier one whole."""
    record = {"format_version": FORMAT_VERSION, **json.loads(json.dumps(record, default=_refuse))}
    trees = ""
    if "trees" in record["model"]:  # a single score, which a stock Booster can then read
        trees = model_text.with_categories(
            record["model"].pop("trees"), record["features"]["categories"]
        )
    line = f"{_OURS}{json.dumps(record | {'sha256': _checksum(trees, record)})}\n"
    place = model_text.spare_line(trees)
    content = trees[:place] + line + trees[place:]
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must stay one
        Path(path).write_text(content, "utf-8", newline="\n")
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder of {path} does not exist: create it first.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: StrPath) -> Record:
    """What `write` was given, in today's format."""
    record, trees = _verified(path)
    if record["format_version"] == 1:
        return format_1.from_file(record, trees)
    if trees:
        record["model"]["trees"] = model_text.without_categories(trees)
    return record


def _verified(path: StrPath) -> tuple[Record, str]:
    """The record and LightGBM's text, verified: its parser can abort on damaged trees."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    start = ("\n" + text).rfind(f"\n{_OURS}")
    if start < 0:
        if not model_text.starts_like_model(text):
            raise ValueError(f"{path} is not an ordinal-native model file: check the path.")
        if model_text.spare_line(text):
            raise ValueError(
                f"{path} is a plain LightGBM model, not an ordinal-native one: it has no "
                "thresholds. Open it with lightgbm.Booster, or use the file that save_model wrote."
            )
        raise _truncated(path)
    line, newline, rest = text[start + len(_OURS) :].partition("\n")
    if not newline:
        raise _truncated(path)
    damaged = ValueError(f"{path} is damaged or was edited: restore it, or save the model again.")
    try:
        record = json.loads(line)
        newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged from None
    if newer:
        raise ValueError(
            f"{path} has the newer format version {record['format_version']}, and this release "
            f"reads up to {FORMAT_VERSION}: upgrade ordinal-native."
        )
    if start and not rest.endswith("\n"):
        raise _truncated(path)
    trees = text[:start] + rest
    if record.pop("sha256", None) != _checksum(trees, record):
        raise damaged
    return record, trees


def _truncated(path: StrPath) -> ValueError:
    return ValueError(f"{path} is truncated: copy it again, or save the model again.")
