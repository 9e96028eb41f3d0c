name: motd
summary: A message of the day, with notes from the other machines
description: Keeps a message on every machine of the application, and serves it over HTTP.
type: charm
assumes:
  - juju >= 3.6
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
peers:
  neighbours: {interface: motd-neighbours}
config:
  options:
    message: {type: string, description: The first line of the message.}
    allow: {type: string, default: 127.0.0.0/8, description: The network that may fetch it.}
    check-every: {type: string, default: 10m, description: How often to undo edits that were made on the machine.}
actions:
  set-note:
    description: Show a note about this machine on all the others.
    params:
      note: {type: string, description: The note. Leave it out to remove the note.}
    additionalProperties: false
