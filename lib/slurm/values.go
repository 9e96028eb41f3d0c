package slurm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

func unlessNull(value string) string {
	if value == "(null)" {
		return ""
	}
	return value
}

// parseTime reads seconds since 1970, as the client asks for, or Slurm's default form.
func parseTime(text string) (time.Time, error) {
	switch text {
	case "None", "NONE", "Unknown", "N/A":
		return time.Time{}, nil
	}
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return unixTime(seconds), nil
	}
	return time.ParseInLocation("2006-01-02T15:04:05", text, time.Local)
}

func unixTime(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// nameLists splits lists of partitions. Thousands of records hold the same few, so they share them.
type nameLists map[string][]string

// split drops the repeats and gaps that Slurm keeps from what a user typed, as in "a,,b,a".
func (l nameLists) split(text string) []string {
	names, ok := l[text]
	if !ok {
		for name := range strings.SplitSeq(unlessNull(text), ",") {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		names = slices.Clip(names)
		l[text] = names
	}
	return names
}

// jsonNumber is a number that Slurm writes bare, or wrapped as {"set":true,"number":1}.
type jsonNumber int64

func (n *jsonNumber) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*int64)(n))
	}
	var wrapped struct{ Number int64 }
	err := json.Unmarshal(data, &wrapped)
	*n = jsonNumber(wrapped.Number)
	return err
}

// jsonReply holds what the client reads from any of scontrol's JSON documents. A list that is nil
// was absent.
type jsonReply struct {
	Nodes        []jsonNode
	Reservations []jsonReservation
	Jobs         []struct {
		ID uint32 `json:"job_id"`
	}
	Errors []struct{ Description, Error string }
}

func parseJSON(text string) (jsonReply, error) {
	var reply jsonReply
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		return jsonReply{}, fmt.Errorf("%w: %w", ErrBadOutput, err)
	}
	if len(reply.Errors) > 0 {
		return jsonReply{}, badOutput("scontrol reports an error", reply.Errors[0].Description+" "+reply.Errors[0].Error)
	}
	return reply, nil
}
