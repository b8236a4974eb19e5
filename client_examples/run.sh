#!/bin/sh
# Submits one hash with a raw envelope:  sh run.sh HASH [SERVICE_URL [CALLBACK_URL]]
# With tokens, add --user NAME:TOKEN to curl. In a value, write & as &amp; and < as &lt;.
set -eu

curl --silent --show-error --fail-with-body "${2:-http://127.0.0.1:8710/soap}" \
    --header 'Content-Type: text/xml; charset=utf-8' \
    --header 'SOAPAction: "run"' \
    --data-binary @- <<XML
<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">
  <soap:Body>
    <run xmlns="urn:infoant:crawl:1">
      <dbip></dbip>
      <dbport>0</dbport>
      <dbname>catalogue</dbname>
      <infohashes>${1:?give a hash}</infohashes>
      <sessionId>$(date +%s)$$</sessionId>
      <timeout>300</timeout>
      <callbackAddr>${3:-http://127.0.0.1:8711/callback}</callbackAddr>
    </run>
  </soap:Body>
</soap:Envelope>
XML
echo
