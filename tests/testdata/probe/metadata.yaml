name: probe
summary: Records what the charm library sees
description: Each pass appends a line to /var/log/probe-APP-N.jsonl, for the lab tests to read.
provides:
  give:
    interface: probe
requires:
  take:
    interface: probe
peers:
  peers:
    interface: probe-peers
