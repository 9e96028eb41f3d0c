package machine

import "syscall"

// OpenDirect is O_DIRECT.
const OpenDirect = syscall.O_DIRECT
