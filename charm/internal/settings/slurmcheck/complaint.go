package slurmcheck

import "strings"

// Complaint is Slurm's own reason for refusing a file.
type Complaint string //nolint:errname // The name says that it quotes Slurm.

// Error quotes the complaint.
func (c Complaint) Error() string { return "Slurm says: " + string(c) }

// FindComplaint picks, from what a Slurm program printed as it failed, the line that gives the cause.
func FindComplaint(log string) Complaint {
	var cause string
	for line := range strings.Lines(log) {
		if _, text, found := strings.Cut(line, "fatal: "); found {
			// These only say that the error before them was fatal.
			if cause == "" || !containsAny(text, "Unable to process configuration", "Could not open/read/parse", "read_slurm_conf reading", "failed to initialize") {
				cause = text
			}
			break
		}
		_, text, found := strings.Cut(line, "error: ")
		if found && (cause == "" || !containsAny(text, "Parse error in file", "Plugin init() callback failed", " context for ")) {
			cause = text
		}
	}
	const most = 200
	cause = strings.Join(strings.Fields(cause), " ")
	if len(cause) > most {
		cause = cause[:most] + "..."
	}
	return Complaint(strings.ToValidUTF8(cause, ""))
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// isUnknownKey reports whether Slurm refused a key itself, and not its value.
func (c Complaint) isUnknownKey() bool {
	return containsAny(string(c), "unrecognized key", "Parse error in file")
}
