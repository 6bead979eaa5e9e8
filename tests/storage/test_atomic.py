from pathlib import Path

from edgeproof.storage.atomic import write_together

NAMES = ("trades.parquet", "run.json", "equity.parquet", "report.html")


def test_at_no_moment_does_a_folder_mix_two_results(monkeypatch):
    """What a kill would leave is what is there after each rename."""
    folder, rename, moments = Path("out"), Path.replace, []
    write_together(folder, dict.fromkeys(NAMES, b"old"))

    def watched(source, target):
        moved = rename(source, target)
        moments.append({name: (folder / name).read_bytes() for name in NAMES if (folder / name).exists()})
        return moved

    monkeypatch.setattr(Path, "replace", watched)
    write_together(folder, dict.fromkeys(NAMES, b"new"))
    assert moments[-1] == dict.fromkeys(NAMES, b"new")
    for files in moments:
        assert len(set(files.values())) <= 1
        assert "run.json" not in files or len(files) == len(NAMES)
