# infoant's logging, in the form of Python's logging.config.dictConfig.
# To change it, edit a copy and name the copy in INFOANT_LOGGING.
version: 1
disable_existing_loggers: false

formatters:
  line:
    class: infoant.logs.LineFormatter  # as logging.Formatter, but faster
    format: "%(asctime)s %(levelname)s [%(process)d] %(message)s"

handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
    formatter: line

  # These two do nothing until they are listed under infoant.notify, below.
  mail:
    class: logging.handlers.SMTPHandler
    mailhost: [localhost, 25]
    fromaddr: infoant@example.org
    toaddrs: [operator@example.org]
    subject: infoant needs attention
    # credentials: [user, password]
    # secure: []  # STARTTLS

  webhook:  # posts {"text": "..."}, which Slack and Mattermost take as it is
    class: infoant.logs.WebhookHandler
    url: http://localhost:9000/hooks/infoant

loggers:
  infoant:
    level: INFO  # INFOANT_LOG_LEVEL, when set, wins

  # Failures that need a person. A burst of them is sent as one digest.
  infoant.notify:
    handlers: []  # for example [mail, webhook]

  gunicorn.error:
    level: INFO

  dramatiq:
    level: 60  # off: it would repeat every few seconds what broker.away says once

root:
  level: WARNING
  handlers: [console]
