package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// JobRef is a job as a person names it: a whole job or array, some tasks of an array, or one component of a
// heterogeneous job.
type JobRef struct {
	Number uint32
	// Tasks holds the indexes in order. It is nil unless some were named.
	Tasks []uint32
	// Component means nothing unless HasComponent is set.
	Component    uint32
	HasComponent bool
}

// maxTaskIndex is the highest index that Slurm's MaxArraySize can allow.
const maxTaskIndex = 4_000_000

// A step, as in 41.batch, stands for its job. An array's limit, as in 41_[1-9%2], is what squeue prints.
var jobRefForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:job(?:id)?=?)?(\d+)(?:\+(\d+)|_(\*|\d+|\[[\d,:-]+(?:%\d+)?\]))?(?:\.\w+)?$`)
})

// spacedDigits matches two numbers that only a space keeps apart.
var spacedDigits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d\s+\d`) })

// ParseJobRef reads such as 41, 41_3, 41_[1-5] or 41+1, with or without spaces.
func ParseJobRef(text string) (JobRef, error) {
	notAJob := fmt.Errorf("%.40q is not one job's id, such as 41, 41_3, 41_[1-5] or 41+1", text)
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	words := strings.FieldsFunc(text, isBlank)
	match := jobRefForm().FindStringSubmatch(strings.Join(words, ""))
	if match == nil || spacedDigits().MatchString(strings.Join(words, " ")) {
		return JobRef{}, notAJob
	}
	number, err := parseIndex(match[1])
	if err != nil || number == 0 {
		return JobRef{}, notAJob
	}
	ref := JobRef{Number: number, HasComponent: match[2] != ""}
	switch {
	case ref.HasComponent:
		ref.Component, err = parseIndex(match[2])
	case match[3] != "" && match[3] != "*":
		ref.Tasks, err = parseTaskList(match[3])
	}
	if err != nil {
		return JobRef{}, fmt.Errorf("%w: %w", notAJob, err)
	}
	return ref, nil
}

func parseIndex(text string) (uint32, error) {
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.20q is not an index", text)
	}
	return uint32(number), nil
}

// parseTaskList reads such as 3 or [1-9:2,20%4].
func parseTaskList(list string) ([]uint32, error) {
	list, _, _ = strings.Cut(strings.Trim(list, "[]"), "%")
	var tasks []uint32
	for item := range strings.SplitSeq(list, ",") {
		first, last, step, err := parseTaskRange(item)
		if err != nil {
			return nil, err
		}
		for task := first; task <= last; task += step {
			tasks = append(tasks, task)
		}
		if len(tasks) > maxTaskIndex+1 {
			return nil, fmt.Errorf("an array has at most %d tasks", maxTaskIndex+1)
		}
	}
	slices.Sort(tasks)
	return slices.Compact(tasks), nil
}

func parseTaskRange(item string) (first, last, step uint32, err error) {
	span, stepText, hasStep := strings.Cut(item, ":")
	firstText, lastText, isRange := strings.Cut(span, "-")
	if !isRange {
		lastText = firstText
	}
	if !hasStep {
		stepText = "1"
	}
	var numbers [3]uint32
	for i, text := range []string{firstText, lastText, stepText} {
		numbers[i], err = parseIndex(text)
		if err != nil {
			return 0, 0, 0, err
		}
		if numbers[i] > maxTaskIndex {
			return 0, 0, 0, fmt.Errorf("no index is above %d", maxTaskIndex)
		}
	}
	if numbers[0] > numbers[1] || numbers[2] == 0 {
		return 0, 0, 0, fmt.Errorf("%.20q names no task", item)
	}
	return numbers[0], numbers[1], numbers[2], nil
}

// String is the form that Slurm's commands take.
func (r JobRef) String() string {
	id := strconv.FormatUint(uint64(r.Number), 10)
	switch {
	case r.HasComponent:
		return fmt.Sprintf("%s+%d", id, r.Component)
	case len(r.Tasks) == 0:
		return id
	case len(r.Tasks) == 1:
		return fmt.Sprintf("%s_%d", id, r.Tasks[0])
	}
	folded := []Job{{Family: r.Number}}
	foldTasks(folded, r.Tasks)
	return folded[0].ID
}

// Select returns the part of a record that r names, and false if there is none. The record of an array's task or of
// a component also answers to its own number.
func (r JobRef) Select(record JobRef, ownNumber uint32) (JobRef, bool) {
	switch {
	case r.HasComponent:
		return record, record.Number == r.Number && record.HasComponent && record.Component == r.Component
	case r.Tasks == nil:
		return record, record.Number == r.Number || ownNumber == r.Number
	case record.Number != r.Number:
		return record, false
	}
	selected := JobRef{Number: record.Number}
	for _, task := range record.Tasks {
		if _, isNamed := slices.BinarySearch(r.Tasks, task); isNamed {
			selected.Tasks = append(selected.Tasks, task)
		}
	}
	return selected, len(selected.Tasks) > 0
}

// recordRef reads an id as Slurm prints it. The record of an array whose tasks were all cancelled can show no index.
func recordRef(id string) (JobRef, error) {
	array, index, inArray := strings.Cut(id, "_")
	leader, component, heterogeneous := strings.Cut(array, "+")
	number, err := parseIndex(leader)
	if err != nil {
		return JobRef{}, err
	}
	ref := JobRef{Number: number, HasComponent: heterogeneous}
	if heterogeneous {
		ref.Component, err = parseIndex(component)
	}
	if inArray {
		ref.Tasks, _ = parseTaskList(index)
	}
	return ref, err
}
