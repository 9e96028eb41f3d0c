package slurm

import (
	"slices"
	"strings"
	"time"
)

// LogLine is a line of slurmctld's log.
type LogLine struct {
	// Stamp is the line's time as it was written, and Message is the rest.
	Stamp, Message string
	// Genuine is unset if the line may be part of a user's text.
	Genuine bool
}

// echoWindow is how long after a user's text a line of the log stays suspect. slurmctld logs the end of the request far sooner.
const echoWindow = 2 * time.Second

// FindInLog returns the lines of slurmctld's log whose message is wanted.
//
// slurmctld logs a job's new name or comment as it was typed, line breaks included, so a user can write a line that
// looks like any of Slurm's. But such a line lies between two of Slurm's that were written at the same moment. A
// genuine line therefore has its time in order with all the others, and well after any earlier text of a user's.
func FindInLog(log string, wanted func(message string) bool) []LogLine {
	type candidate struct {
		index int
		at    time.Time
	}
	var lines []LogLine
	var candidates []candidate
	var earliest time.Time
	var stamps stampReader
	end := lastLogTime(log)
	for text := range strings.Lines(log) {
		line := splitLogLine(text)
		at := stamps.read(line.Stamp)
		inOrder := !at.IsZero() && !at.After(end)
		for inOrder && len(candidates) > 0 && candidates[len(candidates)-1].at.After(at) {
			candidates = candidates[:len(candidates)-1]
		}
		if line.Stamp != "" && wanted(line.Message) {
			if inOrder && !at.Before(earliest) {
				candidates = append(candidates, candidate{index: len(lines), at: at})
			}
			lines = append(lines, line)
		}
		if inOrder && echoesUser(line.Message) {
			at = at.Add(echoWindow)
		}
		if inOrder && at.After(earliest) {
			earliest = at
		}
	}
	for _, genuine := range candidates {
		lines[genuine.index].Genuine = true
	}
	return lines
}

// echoesUser recognises the messages in which slurmctld repeats the text that a user has given a job.
func echoesUser(message string) bool {
	_, setting, found := strings.Cut(message, "setting ")
	field, _, _ := strings.Cut(setting, " ")
	generated := []string{"requeue", "partition", "min_nodes", "max_nodes", "time_limit"}
	return found && strings.Contains(message, "update_job") && !slices.Contains(generated, field)
}

func splitLogLine(text string) LogLine {
	stamp, message, found := strings.Cut(strings.TrimSuffix(text, "\n"), "] ")
	if !found || !strings.HasPrefix(stamp, "[") {
		return LogLine{}
	}
	return LogLine{Stamp: stamp[1:], Message: message}
}

func lastLogTime(log string) time.Time {
	var stamps stampReader
	for log != "" {
		start := strings.LastIndexByte(log[:len(log)-1], '\n') + 1
		if at := stamps.read(splitLogLine(log[start:]).Stamp); !at.IsZero() {
			return at
		}
		log = log[:start]
	}
	return time.Time{}
}

// stampReader reads times to the second. It remembers the last one, which most lines share.
type stampReader struct {
	text string
	at   time.Time
}

// read knows every value of LogTimeFormat except "clock", and gives the zero time for anything else.
func (r *stampReader) read(stamp string) time.Time {
	if r.text != "" && strings.HasPrefix(stamp, r.text) {
		return r.at
	}
	for _, layout := range []string{"2006-01-02T15:04:05", time.Stamp} {
		text := stamp[:min(len(stamp), len(layout))]
		at, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		// A time without a year would come before the zero time.
		if at.Year() == 0 {
			at = at.AddDate(2000, 0, 0)
		}
		*r = stampReader{text: text, at: at}
		return at
	}
	return time.Time{}
}
