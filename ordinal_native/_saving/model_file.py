"""The model file: one JSON line, alone or in LightGBM's text. See docs/model-format.md."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from .._common.array_types import Record
from .._common.pickling import FORMAT_VERSION
from .._lightgbm import model_text
from .._models.model import Model, Score
from .earlier_formats import from_file_of_format_1
from .records import from_record, to_record

StrPath: TypeAlias = str | os.PathLike[str]

_OUR_LINE = "ordinal_native:"


def _checksum(trees: str, record: Record) -> str:
    content = trees + json.dumps(record, sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()


def _refuse(value: object) -> None:
    raise TypeError(
        f"{value!r} cannot be written to a model file, which holds only numbers and text: "
        "use such levels and parameters, or pickle the model."
    )


def write(path: StrPath, model: Model, estimator: Record | None = None) -> None:
    """Write a model, with what the estimator around it adds, if there is one."""
    record: Record = {"format_version": FORMAT_VERSION} | to_record(model)
    if estimator is not None:
        record["estimator"] = estimator
    record = json.loads(json.dumps(record, default=_refuse))  # as the reader's checksum sees it
    trees = ""
    if isinstance(model, Score) and _suits_stock_booster(model):
        del record["models"][0]["trees"]
        trees = model.trees.stock_text
    line = f"{_OUR_LINE}{json.dumps(record | {'sha256': _checksum(trees, record)})}\n"
    place = model_text.extra_line_index(trees)
    _replace_file(path, trees[:place] + line + trees[place:])


def _suits_stock_booster(score: Score) -> bool:
    """Return whether LightGBM alone would get the whole score from the trees and a user's table."""
    is_whole = score.linear is None and not score.trained_with_offset
    return is_whole and score.features.is_read_alike_by_lightgbm


def _replace_file(path: StrPath, content: str) -> None:
    """Replace the file in one step, so that a failure leaves the earlier one whole."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must stay one
        with _naming(path):
            Path(path).write_text(content, "utf-8", newline="\n")
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder of {path} does not exist: create it first.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with _naming(path):
            with draft.open("x", encoding="utf-8", newline="\n") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.chmod(stat.S_IWRITE)  # Windows deletes no read-only file
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    """Make an error of the system name the user's path, and not the draft's or none."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if isinstance(error, PermissionError):
            cause = (
                "this file or its folder is read-only, or Windows has the file open in a program. "
                "Close it there, or save to another path"
            )
        raise type(error)(error.errno, f"Nothing was saved: {cause}", os.fspath(path)) from error


def read(path: StrPath) -> tuple[Model, Record | None]:
    """Return the model and the estimator's record that `write` was given, in any release."""
    record, trees = _verified(path)
    if record["format_version"] == 1:
        record = from_file_of_format_1(record, trees)
    elif trees:
        main = record["model"] if record["format_version"] == 2 else record["models"][0]
        main["trees"] = model_text.without_categories(trees)
    return from_record(record), record.get("estimator")


def _verified(path: StrPath) -> tuple[Record, str]:
    """Return the record and LightGBM's text, checked first because its parser can abort."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    start = ("\n" + text).rfind(f"\n{_OUR_LINE}")
    if start < 0:
        if not model_text.starts_like_model(text):
            raise ValueError(f"{path} is not an ordinal-native model file: check the path.")
        if model_text.extra_line_index(text):
            raise ValueError(
                f"{path} is a plain LightGBM model, not an ordinal-native one: it has no "
                "thresholds. Open it with lightgbm.Booster, or use the file that save_model wrote."
            )
        raise _truncated(path)
    # Editors and shells add and remove newlines at the end of a file.
    line, _, rest = (text[start + len(_OUR_LINE) :].rstrip("\n") + "\n").partition("\n")
    damaged = ValueError(f"{path} is damaged or was edited: restore it, or save the model again.")
    if not text.endswith("\n") or (start and not rest):
        damaged = _truncated(path)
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
    trees = text[:start] + rest
    if record.pop("sha256", None) != _checksum(trees, record):
        raise damaged
    return record, trees


def _truncated(path: StrPath) -> ValueError:
    return ValueError(f"{path} is truncated: copy it again, or save the model again.")
