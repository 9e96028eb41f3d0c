package slurmdb

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const secondsPerDay = 24 * 60 * 60

// maxDays keeps a time within the 32 bits in which sacctmgr counts its seconds.
const maxDays = 24_000

var clock = regexp.MustCompile(`^([0-9]{1,10}-)?[0-9]{1,10}(:[0-9]{1,10}){0,2}$`)

// ParseSeconds reads a time in any of Slurm's forms. A bare number counts minutes.
func ParseSeconds(text string) (int64, error) {
	if !clock.MatchString(text) {
		return 0, fmt.Errorf("%.40q is not a time; give MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]", text)
	}
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == ':' })
	units := []int64{60, 1}
	switch {
	case strings.Contains(text, "-"):
		units = []int64{secondsPerDay, 3600, 60, 1}
	case len(fields) == 3:
		units = []int64{3600, 60, 1}
	}
	var seconds int64
	for i, field := range fields {
		number, _ := strconv.ParseInt(field, 10, 64)
		seconds += number * units[i]
	}
	if seconds > maxDays*secondsPerDay {
		return 0, fmt.Errorf("%q is more than the %d days that sacctmgr can take", text, maxDays)
	}
	return seconds, nil
}

// parseDuration rounds up to a multiple of step seconds, as sacctmgr does.
func parseDuration(text string, step int64) (string, error) {
	if isUnlimited(text) {
		return "", nil
	}
	seconds, err := ParseSeconds(text)
	if err != nil {
		return "", err
	}
	seconds = (seconds + step - 1) / step * step
	canonical := fmt.Sprintf("%02d:%02d:%02d", seconds/3600%24, seconds/60%60, seconds%60)
	if seconds >= secondsPerDay {
		canonical = fmt.Sprintf("%d-%s", seconds/secondsPerDay, canonical)
	}
	return canonical, nil
}

// parseSeconds reads GraceTime, which sacctmgr takes as a number of seconds and prints as a time.
func parseSeconds(text string) (string, error) {
	if isUnlimited(text) {
		return "", nil
	}
	if _, err := strconv.ParseUint(text, 10, 32); err == nil {
		text = "0:" + text
	} else if !strings.Contains(text, ":") {
		return "", fmt.Errorf("%.40q is not a number of seconds, or a time such as 00:05:00", text)
	}
	seconds, err := ParseSeconds(text)
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(seconds, 10), nil
}
