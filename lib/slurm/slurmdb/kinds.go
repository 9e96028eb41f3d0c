package slurmdb

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster-hpc/muster/internal/typed"
)

// Kind is the form of a key's value.
type Kind int

// The kinds, each with an example of its canonical text.
const (
	Count        Kind = iota // 10
	Shares                   // 10, or parent
	Factor                   // 0.5
	Minutes                  // 1-12:30:00, in whole minutes
	Duration                 // 00:01:30
	Seconds                  // 90
	TRESList                 // for each resource 8, or 4G for memory
	Text                     // high energy physics
	QOSName                  // normal
	QOSList                  // long,short
	QOSLevels                // long,short; or +long,-short, which changes the parent's list
	QOSFlags                 // DenyOnLimit,NoDecay
	AccountFlags             // UsersAreCoords
	PreemptMode              // gang,suspend
	Level                    // None, Operator or Administrator
	AccountName              // physics
	WCKeyName                // climate
	WCKeyList                // climate,ocean
)

// IsList reports whether a value of the kind has items with commas between them.
func (k Kind) IsList() bool {
	return slices.Contains([]Kind{TRESList, QOSList, QOSLevels, QOSFlags, AccountFlags, PreemptMode, WCKeyList}, k)
}

// cleared is how sacctmgr is told to clear a value.
const cleared = "-1"

// maxCount is the largest number that fits all of Slurm's columns. One more means Fairshare=parent.
const maxCount = math.MaxInt32 - 1

// maxTextLength bounds a description, an organization and a comment.
const maxTextLength = 1024

func (k Kind) parse(text string) (string, error) {
	// A stray comma must not turn -1 into a list that removes the QOS named 1.
	if text == cleared || k.IsList() && sortedList(items(text)) == cleared {
		return "", nil
	}
	if text == "" && k != Text && !k.IsList() {
		return "", errors.New("the value is empty; give -1 to clear it")
	}
	switch k {
	case Count:
		return parseCount(text)
	case Shares:
		return parseShares(text)
	case Factor:
		return parseFactor(text)
	case Minutes:
		return parseDuration(text, 60)
	case Duration:
		return parseDuration(text, 1)
	case Seconds:
		return parseSeconds(text)
	case Text:
		return parseText(text)
	case QOSName:
		return ParseName(QOS, text)
	case QOSList, QOSLevels:
		return parseQOSList(text, k == QOSLevels)
	case QOSFlags:
		return parseFlags(text, qosFlags)
	case AccountFlags:
		return parseAccountFlags(text)
	case PreemptMode:
		return parsePreemptMode(text)
	case Level:
		return parseLevel(text)
	case AccountName:
		return ParseName(Account, text)
	case WCKeyName:
		return parseWCKey(text)
	case WCKeyList:
		return parseWCKeys(text)
	}
	return "", fmt.Errorf("kind %d has no single value", k)
}

func isUnlimited(text string) bool {
	return text == cleared || strings.EqualFold(text, "unlimited") || strings.EqualFold(text, "infinite")
}

func parseCount(text string) (string, error) {
	if isUnlimited(text) {
		return "", nil
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil || number > maxCount {
		return "", fmt.Errorf("%.40q is not a whole number from 0 to %d, or -1 for none", text, maxCount)
	}
	return strconv.FormatUint(number, 10), nil
}

func parseShares(text string) (string, error) {
	// sacctmgr dump writes parent as its number.
	if strings.EqualFold(text, "parent") || text == strconv.Itoa(maxCount+1) {
		return "parent", nil
	}
	shares, err := parseCount(text)
	if err != nil || shares == "" {
		return "", fmt.Errorf("%.40q is not a whole number from 0 to %d, or parent", text, maxCount)
	}
	return shares, nil
}

var decimal = regexp.MustCompile(`^([0-9]{1,9}\.?|[0-9]{0,9}\.[0-9]{1,6}0*)$`)

// parseFactor takes no more than the six decimals that Slurm stores.
func parseFactor(text string) (string, error) {
	if isUnlimited(text) {
		return "", nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimal.MatchString(text) {
		return "", fmt.Errorf("%.40q is not a number such as 0.5, with at most 9 digits before the point and 6 after", text)
	}
	return strconv.FormatFloat(number, 'f', -1, 64), nil
}

// parseText lowers only ASCII letters, as sacctmgr does.
func parseText(text string) (string, error) {
	if len(text) > maxTextLength {
		return "", fmt.Errorf("the text is longer than %d bytes", maxTextLength)
	}
	var lower strings.Builder
	for _, r := range text {
		switch {
		case strings.ContainsRune(`"'\|`, r), !unicode.IsPrint(r), r == unicode.ReplacementChar:
			return "", fmt.Errorf(`the text has %q; sacctmgr cannot keep quotes, \, | or control characters`, r)
		case r <= unicode.MaxASCII:
			lower.WriteRune(unicode.ToLower(r))
		default:
			lower.WriteRune(r)
		}
	}
	return lower.String(), nil
}

// items splits a list, and drops empty items.
func items(text string) []string {
	var found []string
	for item := range strings.SplitSeq(text, ",") {
		item = typed.Trim(item)
		if item != "" {
			found = append(found, item)
		}
	}
	return found
}

// sortedList joins items in order, each once.
func sortedList(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

func parseQOSList(text string, mayBeRelative bool) (string, error) {
	var names []string
	relative := 0
	for _, item := range items(text) {
		sign := ""
		if mayBeRelative && (item[0] == '+' || item[0] == '-') {
			sign = item[:1]
			relative++
		}
		name, err := ParseName(QOS, item[len(sign):])
		if err != nil {
			return "", err
		}
		names = append(names, sign+name)
		if slices.Contains(names, "+"+name) && slices.Contains(names, "-"+name) {
			return "", fmt.Errorf("the list both adds and removes %s", name)
		}
	}
	if relative > 0 && relative < len(names) {
		return "", errors.New("give + or - before every QOS, to change the parent's list, or before none, to replace it")
	}
	return sortedList(names), nil
}

func parseWCKey(text string) (string, error) {
	return strings.ToLower(text), checkName("WCKey", text, "_-.")
}

func parseWCKeys(text string) (string, error) {
	var names []string
	for _, item := range items(text) {
		name, err := parseWCKey(item)
		if err != nil {
			return "", err
		}
		names = append(names, name)
	}
	return sortedList(names), nil
}

var qosFlags = []string{
	"DenyOnLimit", "EnforceUsageThreshold", "NoDecay", "NoReserve", "OverPartQOS", "PartitionMaxNodes", "PartitionMinNodes",
	"PartitionTimeLimit", "Relative", "RequiresReservation", "UsageFactorSafe",
}

func parseFlags(text string, known []string) (string, error) {
	var flags []string
	for _, item := range items(text) {
		at := slices.IndexFunc(known, func(flag string) bool { return strings.EqualFold(flag, item) })
		if at < 0 {
			return "", fmt.Errorf("%.40q is not one of %s", item, strings.Join(known, ", "))
		}
		flags = append(flags, known[at])
	}
	return sortedList(flags), nil
}

// An account has one flag, which a second name clears.
const (
	UsersAreCoords   = "UsersAreCoords"
	NoUsersAreCoords = "NoUsersAreCoords"
)

func parseAccountFlags(text string) (string, error) {
	flags, err := parseFlags(text, []string{UsersAreCoords, NoUsersAreCoords})
	switch {
	case strings.Contains(flags, ","):
		return "", fmt.Errorf("give %s or %s, not both", UsersAreCoords, NoUsersAreCoords)
	case flags == NoUsersAreCoords:
		return "", nil
	}
	return flags, err
}

func parsePreemptMode(text string) (string, error) {
	var modifiers, modes []string
	for _, item := range items(strings.ToLower(text)) {
		switch item {
		case "gang", "within", "priority":
			modifiers = append(modifiers, item)
		case "cancel", "requeue", "suspend":
			modes = append(modes, item)
		case "on":
			modes = append(modes, "suspend")
		case "cluster", "off":
			modes = append(modes, "cluster")
		default:
			return "", fmt.Errorf("%.40q is not one of cluster, off, cancel, requeue, suspend, gang, within, priority", item)
		}
	}
	if len(modes) > 1 || len(modifiers) > 1 {
		return "", errors.New("give at most one of cluster, off, cancel, requeue and suspend, and one of gang, within and priority")
	}
	if len(modifiers) > 0 && slices.Contains(modes, "cluster") {
		return modifiers[0], nil
	}
	return strings.Join(append(modifiers, modes...), ","), nil
}

func parseLevel(text string) (string, error) {
	switch strings.ToLower(text) {
	case "none":
		return "None", nil
	case "operator":
		return "Operator", nil
	case "admin", "administrator", "superuser":
		return "Administrator", nil
	}
	return "", fmt.Errorf("%.40q is not one of None, Operator, Administrator", text)
}
