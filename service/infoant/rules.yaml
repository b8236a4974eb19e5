# The rules by which torrents are cleaned, classified, labelled and refused.
#
# To change them, edit a copy (`infoant rules > rules.yaml`) and name it in INFOANT_RULES. A
# top-level section that the copy leaves out stays as it is here. `infoant rules test` tries the
# rules on one torrent, and `infoant reclassify` applies them to what is stored. Patterns are in the
# syntax of Python's `regex` package, and they and extensions ignore letter case. A size is in
# bytes, or like 50K or 4.7GB.
#
# A pattern is several times faster if it starts with fixed text. So some that every name must be
# tried against start at their rarest word, and look behind for what comes before it.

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

# A smaller file with one of these extensions counts as `other`. TypeScript shares them with video.
min_sizes: {ts: 200K, mts: 200K}

# What an archive or a disc image holds can only be told from its name, or its torrent's.
archives:
  extensions: [zip, zipx, rar, 7z, tar, gz, tgz, bz2, xz, zst, lz, lzh, ace, iso, img, bin, mdf,
               nrg, "[rsz][0-9][0-9]", "[0-9][0-9][0-9]"]
  disc_images: [iso, img, bin, mdf, nrg]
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
    - category: book
      pattern: '\b(e-?books?|audio ?books?|books|epubs?|pdfs?|mobi|azw3|djvu|fb2|m4b|cb[rz]|comics?|manga
        |novels|textbooks?|magazines?)\b|电子书|電子書|小[说說]|漫[画畫]|コミック|книги'
    - category: picture
      pattern: '\b(photos|photo[ .-]?(album|set|book)s?|photographs|pictures|pics|images|imageset
        |wallpapers?|jpe?gs?|pngs?)\b|照片|图片|圖片|写真|寫真|壁[纸紙]|фото'
    - category: program
      pattern: '\b(\d{1,3}\.\d{1,2}\.\d{1,4}(?<!\d\d\.\d\d\.\d+)|crack(ed)?|repacks?|firmware|drivers?
        |plugins?|software|dlc|apk|exe|msi|dmg)\b'
  # Where the name shows nothing. A disc image, or an archive beside a program, is then a program.
  otherwise: other

# Torznab's finer categories: the first whose conditions are met. They are written as in `labels`.
subcategories:
  - name: audiobook
    when:
      - {category: book, files: {extensions: [m4b, aax], min_share: 0.5}}
      - category: [book, music]
        name: '\b(audio[ .]?books?|unabridged|(read|narrated)[ .]by|h(ö|oe)rbuch|audiolibro|m4b)\b|аудиокниг|有[声聲]'
        unless: {files: {extensions: [pdf, epub, mobi, azw3], min_share: 0.5}}
  - name: comic
    when:
      - {category: book, files: {extensions: [cbz, cbr, cb7], min_share: 0.5}}
      - category: book
        name: '\b(comics?|manga|cb[rz])\b|漫[画畫]|コミック'
        unless: {files: {extensions: [epub, mobi, azw3, txt], min_share: 0.5}}
  - name: ebook
    when: {category: book}
  - name: lossless
    when:
      - category: music
        files: {extensions: [flac, ape, wav, alac, aif, aiff, wv, tta, tak, dsf, dff], min_share: 0.5}
      - category: music
        name: '\b(flac|ape|alac|wav|sacd|dsd\d*|lossless)\b|[无無][损損]'
        unless: {files: {extensions: [mp3, aac, ogg, opus, wma], min_share: 0.5}}
  - name: mp3  # as Newznab calls all other music
    when: {category: music}

# The first pattern that the cleaned name matches. A name that matches none is `other`.
languages:
  - {language: ja, pattern: '[\p{Hiragana}\p{Katakana}]'}
  - {language: ko, pattern: '\p{Hangul}'}
  - {language: zh, pattern: '[\p{Han}--[\u3000-\u303f]]'}
  - {language: other, pattern: '[\p{Letter}--[\p{Latin}\p{Common}\p{Han}]]'}
  - {language: other, pattern: '\\x[89a-f][0-9a-f]'}  # bytes that could not be decoded
  - language: other  # letters that English does not borrow
    pattern: '(?-i:[ßœŒăĂđĐơƠưƯłŁąęěřůőűğış\u1ea0-\u1ef9])'
  - language: other  # an accent, with a word of another language or two more accented words
    pattern: '^(?=.*(?-i:[À-ÖØ-öø-ž]))(.*(?<![\p{L}\d])(der|die|das|und|eine?|im|vom?|zum?|mit|für|über|le
      |la|les|du|des|de|et|une?|aux?|à|dans|sur|el|los|las|del|não|và|[ld](?=[''’]\p{L}))(?![\p{L}\d])
      |(?>.*?(?-i:[À-ÖØ-öø-ž])\p{L}*+){3})'
  # A release's tag, and not a word of a title such as "The French Connection". It follows the year or
  # another tag; or stands between an episode and a tag; or is in capitals before a tag; or is
  # "German" before DL, Dubbed or AC3.
  - language: other
    pattern: '(?=(french|german|vietnamese|spanish|italian|dutch|polish|swedish|danish|norwegian|finnish
      |czech|hungarian|portuguese|turkish)(?![a-z]|[ ._-]*sub))((?<=(?<![a-z\d])((19|20)\d\d|\d{3,4}p
        |extended|unrated|remastered|repack|proper)[\W_]*)
      |(?<=(?<![a-z\d])(s\d\d(e\d+)?|complete)[ ._])(?=[a-z]+[ ._](\d{3,4}p|dl|dubbed|ac3|web|blu
        |[bdh]\w+(rip|tv)|[xh]\.?26|xvid))
      |(?<![a-z\d])(?=(?-i:[A-Z][A-Zi]{4})[a-z]*[ ._]((19|20)\d\d[ ._])?(\d{3,4}p|web|blu
        |[bdh]\w+(rip|tv)|[xh]\.?26))
      |(?<![a-z\d])(?=german[ ._]((19|20)\d\d[ ._])?(dl|dubbed|ac3)))[a-z]+'
  - {language: other, pattern: '(?<![a-z])(truefrench|subfrench|vostfr|vf[fq2i]|vietsub)(?![a-z])'}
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
  # Beside Chinese, Japanese or Korean, plain words that end so are taken for the English title.
  word_endings: [club, live, life, fun, one, red, world, today, art, link, win, top, online, me, us,
                 it, is]
  brackets: ["[]", "()", "{}", "<>", "【】", "（）", "［］", "〖〗", "〔〕"]
  title_brackets: ["「」", "『』", "《》"]  # these go only for a prefix or a URL
  slogan: '\b(from|by|at|on|to|for|visit|more|free|best|join|official|site|only|new|latest|movies
    |torrents?|download\w*|upload\w*|shared?|от|скач\w+)\b|^[^字语語集季]*\p{Han}[^字语語集季]*$
    |[网網站吧]|字幕[组組]|天堂|[论論][坛壇]|[发發]布|下[载載]|\p{Hiragana}|\p{Hangul}'
  keep: [asp.net, vb.net, ado.net, ml.net, paint.net, microsoft.net, studio.net, basic.net, the.net,
         dot.net, battle.net, socket.io, draw.io, openoffice.org, last.fm, rom.com]

# Files that are not listed, unless a torrent has nothing else. A file must meet all that a rule asks:
#   extensions; path, a pattern for the whole path; max_size;
#   name and except_name, patterns for its name without the extension;
#   beside_site, a pattern for what its name has beside a domain.
# A rule lapses where it would take more than max_files files or max_share of the bytes, in a
# torrent that has any of the extensions in lapses_beside, and outside the categories in only_in.
advertising:
  - what: system litter
    path: '^(.*/)?((eh)?thumbs\.db(:encryptable)?|desktop\.ini|\.ds_store|\.directory|\._[^/]*
      |__macosx/.*|rarbg_do_not_mirror\.exe)$'
    max_size: 2M
  - what: link files
    extensions: [url, lnk, webloc, website]
    max_size: 50K
  - what: saved pages
    extensions: [htm, html, mht, mhtml]
    except_name: '^\d{1,3}[ ._-]|(chapter|lesson|lecture|part|page)[ ._-]*\d|第.{1,4}[章课課节節]'
    lapses_beside: [css, js]
    only_in: [movie, music]
    max_size: 200K
    max_files: 5
    max_share: 0.02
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

# A torrent gets a label if it meets any condition under `when`. With `action: skip` it is then not
# stored. Your file's labels are added to these. One with the same name changes the keys that it
# gives: `action: skip` skips it, `also` adds conditions, and `when` replaces them.
#
# A condition is met if all its tests pass. They see every file, advertising too.
#   category, language: one, or a list; private: true or false; min_size, max_size: of the whole;
#   name: a pattern for the raw name;
#   files: some file has one of `extensions`, a `path` but no `except_path`, and lies between
#     `min_size` and `max_size`. Together, such files hold from `min_share` to `max_share` of the bytes;
#   unless: conditions that must not be met; what: your own words, for `infoant rules test`.
labels:
  - name: suspicious
    action: keep
    when:
      - what: a file that can be run poses as a video, a song or a book
        files:
          extensions: [exe, com, scr, pif, lnk, url, bat, cmd, msi, ps1, vbs, vbe, js, jse, wsf, hta,
                       jar, apk, iso, img, arj, zipx]
          path: '\.(mkv|mp4|avi|m4v|mov|wmv|mpg|mp3|flac|m4a|m4b|pdf|epub|mobi)[\s._]*\.\w+[\s.]*$'
          except_path: '(^|/)(www\.)?\w+\.(js|com)$|(^|/)(node_modules|js|lib|dist)/'
        unless: &a_program
          what: it is named as a program, and not as a release
          name: '\b(setup|installer|portable|keygen|x64|x86|win(32|64)|pc|v\d+\.\d+|converter|ripper
            |cutter|editor|(en|de)coder|downloader|plugins?|fitgirl|codex|skidrow|gog)\b'
          unless:
            name: &release '\bs\d\d[ .]?e\d\d|\b(19|20)\d\d\b.*\b((480|576|720|1080|2160)p|blu-?ray
              |web-?(dl|rip)|[hp]dtv|hd-?(cam|ts)|(bd|br|dvd|hd)rip|[xh]\.?26[45]|xvid)\b'
      - what: it is named as a film, a series or an album, but a sizeable file can be run
        name: &video_or_album '\bs\d\d[ .]?e\d\d|\b((480|576|720|1080|2160)p|web-?(dl|rip)|[hp]dtv
          |hd-?(cam|ts)|(bd|br|dvd|hd)rip|discography|complete[ .](series|season)|(s|season[ .]?)\d\d?[ .]complete)\b
          |\b(19|20)\d\d\b.*\b(blu-?ray|[xh]\.?26[45]|xvid)\b|( - |\b(19|20)\d\d\b).*\b(flac|mp3|320 ?k(bps)?|lossless)\b'
        files: &sizeable_program
          extensions: &runnable [exe, scr, pif, lnk, bat, cmd, msi, msix, ps1, vbs, vbe, jse, wsf, hta,
                                 cpl, jar, apk, dmg, pkg, appimage, sh]
          min_size: 50K
          except_path: '(^|/)(bdmv/.*\.jar$|(dvd-?rom|patch(es)?)/)'  # a disc's menus and extras
        unless: &programs_and_courses
          - *a_program
          - what: it is a course, which may come with its tools
            category: movie
            name: '\b(course|tutorials?|training|udemy|lynda|pluralsight)\b'
          - what: it is a game with its soundtrack
            category: program
            name: '(\+|\b(incl|with|bonus)\b).*\b(ost|soundtrack)\b'
      - what: it is a video or an album with a year, but a sizeable file can be run
        category: [movie, music]
        name: '\((19|20)\d\d\)'
        files: *sizeable_program
        unless: *programs_and_courses
      - what: it is named as a film, a series or an album, but its main file can be run
        name: *video_or_album
        max_size: 100K
        files: {extensions: *runnable, min_share: 0.5}
        unless: *a_program
      - what: it is named as a film or an episode, but its main file is of a kind that hides malware
        name: *release
        files: {extensions: [com, js, url, arj, zipx], min_share: 0.5}
      - what: it is named as a film or an episode, but has a shortcut and no video
        category: other
        name: *release
        files: {extensions: [lnk, pif, scr]}
      - what: it is far too small for a film or an episode
        max_size: 5M
        name: *release
        unless: &an_extra
          what: it is named as something that goes with a video
          name: '(\d\d|\dp)\b.*\b(subs|subpack|subtitles|trailer|teaser|sample|clip)\b|\bwallpapers?\b
            |\.(srt|ass|ssa|sub|vtt|nfo|jpe?g|png|pdf|epub)$'
      - what: it is far too small for a film or an episode in high definition
        max_size: 20M
        name: '\b(s\d\d[ .]?e\d\d|(19|20)\d\d)\b.*\b(1080|2160)p\b'
        unless: *an_extra
      - what: it is far too small for an album
        max_size: 300K
        name: ' - .*(?<!\.)\b(flac|320 ?k(bps)?|discography|lossless)\b'
        unless: [*an_extra, *a_program]
  - name: adult
    action: keep
    when:
      - what: it has the tag XXX where a release's tags are
        name: 'xxx((?<=[\[(]xxx)[\])]|(?<=\.\d\d\.\d\d\.\d\d\..*\.xxx|\b(19|20)\d\d\)?[ .-]+xxx)\b
          |(?<=[\w)\]][ .-]+xxx)[ .-]+([\[(]?(19|20)\d\d[\])]?[ .-]+)?[\[(]?(\d{3,4}p|4k|sd|hd|vr\d*
          |imageset|web(-?dl|-?rip)?|(dvd|bd|br|site)-?rip|mp4|wmv|[xh]\.?26[45]|hevc|xvid|internal
          |german|french|italian|spanish|japanese)\b)'
        unless:
          - category: music
          - what: XXX is a number or a film's title
            name: '\b(bowl|mania|wrestlemania|olympiad|games|ufc|chapter|chronicles)[ .]xxx|\b([hp]dtv|ppv)\b
              |^\[[^\]]*\][ .-]*xxx|(?-i:xXx)'
      - what: it has a Japanese adult release's tag or code
        name: '[\[(（【](成年|18禁|r-?18[\])）】])|\b(fc2[ -]?ppv|heyzo|1pondo|caribbeancom|tokyo-hot)[ -]*n?\d{4}
          |-(?<=\b(?!ep-)[a-z]{2,6}-)\d{3,4}\b.*([无無有][码碼]|無修正|\bjav\b|\buncensored\b)
          |([无無有][码碼]|無修正|\bjav\b).*\b[a-z]{2,6}-\d{3,4}\b'

# A torrent with one of these in its name or in a path is skipped, and nothing but its hash is kept
# or logged. They match as blocked keywords do: as whole words, in any spelling. These plainly
# advertise child sexual abuse, and match beside a number too. Your file's terms are added to them.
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
