package accounts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	// lookupTimeout ends one run of getent. No further groups are asked for once that long has passed, either.
	lookupTimeout = 3 * time.Second
	// groupsPerLookup lets a directory take 100 ms for each group.
	groupsPerLookup = 25
	// notFoundCode is getent's exit code if some name was not found. A directory that is down gives it too.
	notFoundCode = 2
)

// Lookups is what the machine has said of some groups.
type Lookups struct {
	Members map[string]fact.Of[[]string]
	// Unread has the groups for which there was no time left.
	Unread []string
}

var errNoSuchGroup = errors.New("the controller's machine does not know it")

// group is a line of getent group.
type group struct {
	id      string
	members []string
}

// lookUpGroups takes a few seconds at most. former has each group's members so far.
func lookUpGroups(ctx context.Context, h host.Host, names []string, former map[string][]string) Lookups {
	lookups := Lookups{Members: map[string]fact.Of[[]string]{}, Unread: names}
	found := map[string]group{}
	deadline := h.Clock.Now().Add(lookupTimeout)
	for len(lookups.Unread) > 0 && h.Clock.Now().Before(deadline) {
		some := lookups.Unread[:min(groupsPerLookup, len(lookups.Unread))]
		lookups.Unread = lookups.Unread[len(some):]
		rows, err := getent(ctx, h, "group", some)
		for _, name := range some {
			row, isKnown := findRow(rows, name)
			switch {
			case err != nil:
				lookups.Members[name] = fact.Failed[[]string](err)
			case !isKnown:
				lookups.Members[name] = fact.Failed[[]string](errNoSuchGroup)
			default:
				found[name] = group{id: row[2], members: strings.FieldsFunc(row[3], func(r rune) bool { return r == ',' })}
			}
		}
	}
	if len(found) == 0 {
		return lookups
	}
	primary, unsure := lookUpPrimaryGroups(ctx, h, found, former)
	for name, group := range found {
		members := slices.Concat(group.members, primary[group.id])
		if unsure && len(members) > 0 {
			members = append(members, former[name]...)
		}
		slices.Sort(members)
		lookups.Members[name] = fact.Known(slices.Compact(members))
	}
	return lookups
}

// findRow ignores letter case if it has to, as Active Directory does.
func findRow(rows [][]string, name string) (row []string, found bool) {
	at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == name })
	if at < 0 {
		at = slices.IndexFunc(rows, func(row []string) bool { return strings.EqualFold(row[0], name) })
	}
	if at < 0 {
		return nil, false
	}
	return rows[at], true
}

// lookUpPrimaryGroups returns the users of each primary group, by its id, since a group does not list them. Many directories
// will not list all users, so it asks by name for each former member who would otherwise go. It is unsure if that fails.
func lookUpPrimaryGroups(ctx context.Context, h host.Host, found map[string]group, former map[string][]string) (users map[string][]string, unsure bool) {
	rows, _ := getent(ctx, h, "passwd", nil)
	listed := map[string]bool{}
	for _, row := range rows {
		listed[row[0]] = true
	}
	var missing []string
	for name, group := range found {
		members := setOf(group.members)
		for _, user := range former[name] {
			if !members[user] && !listed[user] {
				missing = append(missing, user)
			}
		}
	}
	if len(missing) > 0 {
		slices.Sort(missing)
		more, err := getent(ctx, h, "passwd", slices.Compact(missing))
		rows = append(rows, more...)
		unsure = err != nil
	}
	users = map[string][]string{}
	for _, row := range rows {
		users[row[3]] = append(users[row[3]], row[0])
	}
	return users, unsure
}

// getent returns the fields of each line, of which there are at least four. Without names it lists all that it can.
func getent(ctx context.Context, h host.Host, database string, names []string) (rows [][]string, err error) {
	// A name that starts with - would be taken for an option.
	keys := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "-") })
	if len(keys) == 0 && len(names) > 0 {
		return nil, nil
	}
	out, err := h.Runner.Run(ctx, host.Command{Name: "getent", Args: append([]string{database}, keys...), Timeout: lookupTimeout})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the directory did not answer within %v", lookupTimeout)
	case err != nil:
		return nil, err
	case out.ExitCode != 0 && out.ExitCode != notFoundCode:
		return nil, &host.ExitError{Name: "getent", Args: []string{database}, Output: out}
	}
	for line := range strings.Lines(string(out.Stdout)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= 4 {
			rows = append(rows, fields)
		}
	}
	return rows, nil
}
