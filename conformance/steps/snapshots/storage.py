"""Syrupy's one-file-per-snapshot storage, without its session: that deletes the baselines which a run did not use."""

from pathlib import Path

from syrupy.data import Snapshot, SnapshotCollection
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from syrupy.types import SerializedData

from dsh_conformance.steps.snapshots.normalization import matches_recorded
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.files import replace_atomically


class BinaryFile(SingleFileSnapshotExtension):
    def read(self, file: Path) -> SerializedData | None:
        try:
            return self.read_snapshot_data_from_location(snapshot_location=str(file), snapshot_name="", session_id="")
        except UnicodeDecodeError:
            raise InfrastructureError(f"the baseline {file} is not UTF-8. Restore it, or delete it.") from None

    def write(self, file: Path, data: SerializedData) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(file) as partial:
            collection = SnapshotCollection(location=str(partial))
            collection.add(Snapshot(name=file.stem, data=data))
            self.write_snapshot_collection(snapshot_collection=collection)


class TextFile(BinaryFile):
    _write_mode = WriteMode.TEXT

    def matches(self, *, serialized_data: SerializedData, snapshot_data: SerializedData) -> bool:
        return matches_recorded(str(serialized_data), str(snapshot_data))
