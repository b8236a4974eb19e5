import stat

import pytest

from infoant.core.files import replacing


def test_a_file_is_replaced_whole_or_not_at_all_and_keeps_its_mode_and_links(tmp_path):
    (file := tmp_path / "file").write_text("old")
    file.chmod(0o640)
    (link := tmp_path / "link").symlink_to(file)

    def write(error=None):
        with replacing(link) as draft:
            draft.write(b"new")
            draft.flush()
            assert file.read_text() == "old"
            if error:
                raise error

    with pytest.raises(OSError, match="full"):
        write(OSError("full"))
    write()
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", 0o640)
    assert (link.is_symlink(), set(tmp_path.iterdir())) == (True, {file, link})
