# The built-in site profiles, and an example for your own: see docs/reference/profiles.md.
profiles:
  # Youku's older pages have no markup to read.
  - name: youku
    url: 'youku\.com/'
    versions:
      - name: votes  # with a heading, and counts of votes up and down
        fields:
          page_title: {css: title, required: true}
          description: {xpath: '//meta[@name="description"]/@content'}
          tags: {xpath: '//meta[@name="keywords"]/@content', regex: '(?:\s-|\G(?!^))\s+(\S+)', many: true}
          youku_id: {regex: 'var videoId2\s*=\s*["'']([^"'']+)', required: true}
          heading: {css: h1.title, regex: '^(?:视频[:：])?(.+)', required: true}
          votes_up: {css: '#upVideoTimes', type: int, required: true}
          votes_down: {css: '#downVideoTimes', type: int}
      - name: plain  # any other page that names its video in a script
        fields:
          page_title: {css: title, required: true}
          description: {xpath: '//meta[@name="description"]/@content'}
          youku_id: {regex: '\bvideoId2\s*[=:]\s*["'']([^"'']+)', required: true}
