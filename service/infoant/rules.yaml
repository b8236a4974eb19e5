# The rules by which torrents are cleaned, classified and refused.
#
# To change them, edit a copy (`infoant rules > rules.yaml`) and name it in INFOANT_RULES. A
# top-level section that the copy leaves out stays as it is here. `infoant reclassify` applies
# changes to what is already stored. Patterns are in the syntax of Python's `regex` package, and
# they and extensions ignore letter case.

# A torrent has the category that holds most of its bytes. An unlisted extension counts as `other`.
categories:
  movie: [mkv, mp4, avi, mov, wmv, flv, f4v, webm, m4v, mpg, mpeg, mpe, m2v, ts, tp, m2ts, mts,
          vob, ifo, bup, bdmv, rm, rmvb, asf, 3gp, ogv, ogm, divx, xvid, mxf, wtv,
          srt, ass, ssa, sub, idx, sup, vtt, smi]
  music: [mp3, flac, ape, wav, wma, aac, m4a, ogg, oga, opus, alac, aif, aiff, wv, tta, tak,
          dsf, dff, dts, ac3, mka, mpc, mp2, ra, au, amr, mid, midi, cue, lrc, m3u, m3u8]
  picture: [jpg, jpeg, jpe, jfif, png, gif, bmp, tif, tiff, webp, heic, heif, avif, jxl, jp2, svg,
            psd, tga, raw, cr2, cr3, nef, arw, dng, orf, raf, rw2]
  book: [pdf, epub, mobi, azw, azw3, azw4, kfx, fb2, djvu, djv, chm, lit, prc, pdb, pdg, caj, umd,
         txt, rtf, doc, docx, odt, tex, htm, html, mht, mhtml, cbz, cbr, cb7, m4b, aax]
  program: [exe, msi, msix, msu, appx, dll, sys, cab, bat, cmd, dmg, pkg, app, dylib, deb, rpm,
            appimage, flatpak, snap, run, sh, so, apk, xapk, obb, ipa, jar, whl, wim, esd, ova,
            vmdk, vdi, vhd, vhdx, qcow2, nsp, xci, nds, 3ds, cia, gba, nes, wbfs, cso]
  other: []

# These count as `program` in a torrent that has a program, whatever they would be alone.
program_data: [bin, dat, data, pak, pck, big, bsa, ba2, vpk, wad, mpq, rpa, rpf, arc, assets, ress,
               resource, bundle, ucas, upk, forge]

# What an archive or a disc image holds can only be told from its name, or its torrent's.
archives:
  extensions: [zip, zipx, rar, 7z, tar, gz, tgz, bz2, xz, zst, lz, lzh, ace, iso, img, bin, mdf,
               nrg, "[rsz][0-9][0-9]", "[0-9][0-9][0-9]"]
  releases:  # the first that matches; \b stands between words, and "_" counts as a space
    - category: movie
      pattern: '\b(s\d{1,2}[ .]?e\d{1,3}|(480|576|720|1080|2160)[pi]|(bd|br|dvd|web|hd|tv|vhs)-?rip
        |web-?dl|[hp]dtv|dvdscr|hdcam|bdremux|(?<=\.)(mkv|avi)$
        |(19|20)\d\d\b.{0,60}\b(blu-?ray|[xh]\.?26[45]|xvid))\b'
    - category: program  # so that "MP3 Converter" and "Blu-ray Player" are not taken for releases
      pattern: '\b(setup|installer|portable|keygen|x64|x86|amd64|i[36]86|arm64|win(32|64|dows)|linux
        |macos|v\d+\.\d+|converter|ripper|player|editor|encoder|decoder|codec|burner|downloader
        |cutter|tagger|maker|fitgirl|codex|skidrow|plaza|gog)\b|软件|播放器|转换器|安装'
    - category: movie
      or_parsed: true  # or, if no pattern matches, a name that the parser takes for a video's
      pattern: '\b([xh]\.?26[45]|hevc|xvid|divx|blu-?ray|bd(25|50|mv|iso)|uhd|(ntsc|pal)[ .-]dvd[59r]?
        |dvd[59r][ .-](ntsc|pal)|(19|20)\d\d\)?[ .-]+dvd-?[59r]|season[ .]?\d+|s\d\d|complete[ .]series)\b
        |第.{1,3}[季集]|全\d+集|[蓝藍]光|中字|字幕|电影|電影|电视剧|映画'
    - category: music
      pattern: '\b(flac|mp3|ape|alac|aac|wav|sacd|dsd\d*|\d{3}[ ]?kbps|320k|lossless|discography|ost
        |soundtrack|(?<!photo[ .])album|vinyl|\d?cd[ms]?-(19|20)\d\d|web-(19|20)\d\d)\b
        |[专專][辑輯]|[无無][损損]|原声|アルバム'
  otherwise: program

# The first script that the cleaned name has any of. A name with none of them is `other`.
languages:
  - {language: ja, pattern: '[\p{Hiragana}\p{Katakana}]'}
  - {language: ko, pattern: '\p{Hangul}'}
  - {language: zh, pattern: '[\p{Han}--[\u3000-\u303f]]'}
  - {language: other, pattern: '[\p{Letter}--[\p{Latin}\p{Common}\p{Han}]]'}
  - {language: en, pattern: '\p{Latin}'}

# A domain leaves names and paths when it has a prefix, is in a URL, is joined on by "@" or straight
# to Chinese text, or is in brackets. The other words in its brackets go too, if they are a slogan.
site_names:
  prefixes: [www, bbs]
  endings: [com.cn, net.cn, org.cn, com.tw, com.hk, com.br, com.au, com.ua, org.ua, co.uk, org.uk,
            co.jp, co.kr, com, net, org, cn, tw, hk, ru, su, ua, cc, biz, xyz, ws, nu, mx, lt, ag,
            pw, tk, cx, sx, nz, eu]
  # These are also words, or language tags. Without a prefix or a URL, they count only in a form
  # that titles do not have: "eztv.re" and "YTS.AM", but not "This.Is.Us" or "Kiss.Me".
  doubtful_endings: [info, tv, to, me, us, in, it, is, io, co, am, re, se, ch, la, li, st, pl, de,
                     fr, es, nl, uk, jp, kr, top, vip, pro, club, site, online, live, life, fun,
                     one, app, win, red, lol, link, world, today, sh, ph, art, pics, gg, fm, bz, vc,
                     ms, im]
  brackets: ["[]", "()", "{}", "<>", "【】", "（）", "［］", "〖〗", "〔〕"]
  title_brackets: ["「」", "『』", "《》"]  # these go only for a prefix or a URL
  slogan: '\b(from|by|at|on|to|for|visit|more|free|best|join|official|site|only|new|latest|movies
    |torrents?|download\w*|upload\w*|shared?|от|скач\w+)\b|^[^字语語集季]*\p{Han}[^字语語集季]*$
    |[网網站吧]|字幕[组組]|天堂|[论論][坛壇]|[发發]布|下[载載]|\p{Hiragana}|\p{Hangul}'
  keep: [asp.net, vb.net, ado.net, ml.net, paint.net, microsoft.net, studio.net, basic.net, the.net,
         dot.net, battle.net, socket.io, draw.io, openoffice.org, last.fm, rom.com]

# Files that get no row, unless a torrent has nothing else. A file must meet all that a rule asks:
#   extensions; path, a pattern for the whole path; max_size, in bytes;
#   name and except_name, patterns for its name without the extension;
#   beside_site, a pattern for what its name has beside a domain.
# A rule lapses where it would take more than max_files files or max_share of the bytes, and in a
# torrent that has any of the extensions in lapses_beside.
advertising:
  - what: system litter
    path: '^(.*/)?((eh)?thumbs\.db(:encryptable)?|desktop\.ini|\.ds_store|\.directory|\._[^/]*
      |__macosx/.*|rarbg_do_not_mirror\.exe)$'
  - what: link files
    extensions: [url, lnk, webloc, website]
  - what: saved pages
    extensions: [htm, html, mht, mhtml]
    except_name: '^\d{1,3}[ ._-]|(chapter|lesson|lecture|part|page)[ ._-]*\d|第.{1,4}[章课課节節]'
    lapses_beside: [css, js]
    max_files: 5
    max_share: 0.25
  - what: notes that say where it came from
    extensions: &notes [txt, nfo, rtf, htm, html, mht, mhtml]
    max_size: 20000
    name: 'downloaded[ ._-]*from|torrent[ ._-]*(downloaded|provided|from)|^rarbg$|visit[ ._-]*us\b
      |下[载載]自|更多.{0,8}(下[载載]|[访訪][问問]|[请請]到|[资資]源)|(最新|永久|[发發]布)(地址|[网網]址)
      |скачано[ ._-]*с'
    max_files: 10
  - what: notes named after a site
    extensions: *notes
    max_size: 20000
    beside_site: '^[\W_]*$|visit|more|torrent|download|upload|tracked|shared|free|join|support
      |[论論][坛壇]|影[视視]|[电電]影|下[载載]|[发發]布|[资資]源|更多|[访訪][问問]|地址|首[发發]|天堂|社[区區]'
    max_files: 5
  - what: small pictures and clips that only name a site
    extensions: [jpg, jpeg, png, gif, mp4, mkv, avi, wmv, doc, docx, pdf]
    max_size: 2000000
    beside_site: '^[\W_]*$|更多.{0,12}[请請]|(最新|永久|[发發]布)(地址|[网網]址)'
    max_files: 10
    max_share: 0.02

# A torrent with one of these in its name or in a path is skipped, and nothing but its hash is kept
# or logged. They match as whole words, whatever parts the words; Chinese and Japanese match
# anywhere. These plainly advertise child sexual abuse. Your file's terms are added to them.
refused_terms:
  - child porn
  - child porno
  - child pornography
  - childporn
  - kiddie porn
  - kiddy porn
  - preteen porn
  - preteen sex
  - underage porn
  - underage sex
  - 儿童色情
  - 兒童色情
  - 幼童色情
  - 幼女色情
  - 未成年色情
  - 児童ポルノ
  - 小児ポルノ
  - 幼児ポルノ
