//go:build !linux

package machine

// OpenDirect stands in for O_DIRECT where only the simulators run.
const OpenDirect = 1 << 30
