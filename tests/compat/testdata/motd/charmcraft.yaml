type: charm
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
config:
  options:
    message:
      type: string
      description: The first line of the message.
    check-every:
      type: string
      default: 10m
      description: How often to undo edits that were made on the machine.
actions:
  set-note:
    description: Show a note about this machine on all the others.
    params:
      note: {type: string, description: The note. Leave it out to remove the note.}
    additionalProperties: false
