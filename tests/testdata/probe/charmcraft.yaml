type: charm
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
config:
  options:
    requeue: {type: string, default: 0s, description: The interval of timed passes.}
    coalesce: {type: boolean, default: false, description: Whether to coalesce hooks.}
    password: {type: string, default: first, description: The content of the secret that the leader shares.}
    port: {type: int, default: 8080, description: The port to open.}
actions:
  echo:
    description: Publish a text, and return it.
    params:
      text: {type: string}
      fail: {type: boolean, default: false}
      again: {type: integer, default: 0, description: How many further passes to ask for.}
    additionalProperties: false
