package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// The failures that a caller can tell apart with [errors.Is].
var (
	// ErrUnreachable means that no answer came: slurmctld is down or slow, or this machine has no
	// daemon to authenticate through. A change may have taken effect all the same.
	ErrUnreachable = errors.New("slurmctld did not answer")
	// ErrNotAuthenticated is the kind of [ErrUnreachable] in which the request's signature was refused,
	// or could not be made.
	ErrNotAuthenticated = fmt.Errorf("%w", ErrUnreachable)
	// ErrCannotSign is the kind of [ErrNotAuthenticated] in which no daemon on this machine has signed the request,
	// so slurmctld has never seen it.
	ErrCannotSign = fmt.Errorf("%w", ErrNotAuthenticated)
	// ErrBadOutput means that a program succeeded but its output could not be read.
	ErrBadOutput = errors.New("unexpected output")
	// ErrBadConfig means that a program, or slurmctld at a reconfigure, refused slurm.conf.
	ErrBadConfig = errors.New("slurm.conf was refused")
	// ErrNoSuchNode, ErrNoSuchPartition and ErrNoSuchJob mean that slurmctld answered and has none.
	ErrNoSuchNode      = errors.New("no such node")
	ErrNoSuchPartition = errors.New("no such partition")
	ErrNoSuchJob       = errors.New("no such job")

	errWrongNodeState = errors.New("the node's state does not allow it")
)

const notAuthenticated = "Protocol authentication error"

// Slurm's programs exit with 1 whatever went wrong, so the cause comes from their words. The first
// match wins: a program that got no answer may go on to complain of a name.
var causes = []struct {
	phrase string
	err    error
}{
	{"Unable to contact slurm controller", ErrUnreachable},
	{"Socket timed out", ErrUnreachable},
	{"Zero Bytes were transmitted", ErrUnreachable},
	{"Connection reset by peer", ErrUnreachable},
	{"failed to connect to any sack sockets", ErrCannotSign},
	{"auth_g_create", ErrCannotSign},
	{notAuthenticated, ErrNotAuthenticated},
	{"Could not establish a configuration source", ErrUnreachable},
	{"in standby mode", ErrUnreachable},
	{"Unable to process configuration file", ErrBadConfig},
	{"Invalid node name", ErrNoSuchNode},
	{"Invalid node state", errWrongNodeState},
	{"Invalid partition name", ErrNoSuchPartition},
	{"Invalid job id", ErrNoSuchJob},
}

// SignatureRefused reports that slurmctld has seen a request, and does not know the key that signed it.
func SignatureRefused(err error) bool {
	return errors.Is(err, ErrNotAuthenticated) && !errors.Is(err, ErrCannotSign)
}

func causeOf(stderr []byte) error {
	for _, cause := range causes {
		if bytes.Contains(stderr, []byte(cause.phrase)) {
			return cause.err
		}
	}
	return nil
}

// TurnedAway reads the log of a configless slurmd that keeps failing to start. It reports whether the
// latest try reached slurmctld, and found that its key or its node is not known there.
func TurnedAway(log string) bool {
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		says := func(phrase string) bool { return strings.Contains(line, phrase) }
		switch {
		case says(notAuthenticated), says("Unable to find node record"), says("Unable to determine this slurmd's NodeName"):
			return true
		case says("failed to fetch remote configs"), says("Started slurmd"):
			return false
		}
	}
	return false
}

// failure describes a program that ran and failed.
func failure(name string, out host.Output) error {
	text := complaint(out)
	if text == "" {
		text = fmt.Sprintf("%s exited with code %d", name, out.ExitCode)
	}
	if cause := causeOf(out.Stderr); cause != nil {
		return fmt.Errorf("%w: %s", cause, text)
	}
	return errors.New(text)
}

// complaint returns the last lines that a program printed, short enough for a status message.
func complaint(out host.Output) string {
	const maxLines = 3
	text := bytes.TrimSpace(out.Stderr)
	if len(text) == 0 {
		text = bytes.TrimSpace(out.Stdout)
	}
	lines := strings.Split(string(text), "\n")
	return CleanReason(strings.Join(lines[max(0, len(lines)-maxLines):], "; "))
}

func badOutput(what, text string) error {
	return fmt.Errorf("%w: %s: %.80q", ErrBadOutput, what, text)
}

// RefusedReconfigure reads the log of a slurmd. It returns why the latest reconfigure failed, or "" if it did not.
func RefusedReconfigure(log string) string {
	at := strings.LastIndex(log, "reconfigure failed")
	if at < 0 || strings.Contains(log[at:], " started") {
		return ""
	}
	attempt := log[max(strings.LastIndex(log[:at], "Triggering reconfigure"), 0):at]
	var causes []string
	for line := range strings.Lines(attempt) {
		for _, level := range []string{"fatal: ", "error: "} {
			if _, cause, found := strings.Cut(line, level); found && !strings.Contains(cause, "Resource spec") {
				causes = append(causes, cause)
			}
		}
	}
	return CleanReason(cmp.Or(strings.Join(causes[:min(len(causes), 2)], "; "), "see its journal"))
}
