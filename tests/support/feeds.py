"""What the `indexer` fixture's catalogue holds."""

KEY = "k3y-for-tests"
NAMES = (
    EPISODE := "Big.Buck.S01E02.720p.HDTV.x264-GRP.mkv",
    NEXT_EPISODE := "Big.Buck.S01E03.HDTV.x264-GRP.mkv",
    SPECIAL := "Big.Buck.S00E01.2160p.WEB-DL.mkv",
    DAILY := "Evening.News.2024.05.31.1080p.HDTV.mkv",
    ANIME := "[Sub] Toon - 07 [1080p].mkv",
    FILM := "Sintel.2010.1080p.BluRay.x264.mkv",
    ODD_FILM := "Sintel [Director's Cut] (2010) DVDRip.avi",
    ALBUM := "Bach - Suites <1> & \x1b2.flac",
    BOOK := "Kipling - Kim.epub",
)
