name: filesystem-client
summary: Stands in for the charm of that name in the integration tests.
description: Mounts a folder of the lab with FUSE, where its principal asks for it. Stopping bindfs makes the mount hang.
subordinate: true
requires:
  mount:
    interface: mount_info
    scope: container
