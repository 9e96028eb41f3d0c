package slurm

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Meter is a limit, and how much of it slurmctld counts as used. Time is in minutes, and memory in MiB.
type Meter struct {
	// Limit means nothing unless Limited is set.
	Limit   int64
	Limited bool
	// Used is 0 for a limit on each single job. For GrpTRESMins and GrpWall it decays, as fair-share's usage does.
	Used int64
}

// Meters holds meters under the names that scontrol prints, such as GrpJobs, MaxWallPJ or MaxTRESPU.
// A name that is missing gives a Meter without a limit.
type Meters struct {
	Counts map[string]Meter
	// TRES has a meter for each TRES, as in TRES["GrpTRESMins"]["cpu"]. A Grp limit lists every TRES that Slurm tracks.
	TRES map[string]map[string]Meter
}

// MeteredAssociation is an association as slurmctld enforces it. Its Max limits include those that it inherits.
type MeteredAssociation struct {
	ID int
	// User is empty for the association of an account.
	Account, User, Partition string
	// Parent is the account above: Account for a user's association, and empty for root's own.
	Parent string
	Meters
}

// MeteredQOS is a QOS as slurmctld enforces it.
type MeteredQOS struct {
	Name string
	Meters
	// Accounts and Users have the limits that end in PA and PU, for those who have had a job in the QOS.
	Accounts, Users map[string]Meters
}

// Metering is slurmctld's own copy of the limits, with its counters. slurmctld counts only while it enforces
// limits, and adds what running jobs have used once in each PriorityCalcPeriod.
type Metering struct {
	// Cluster is the cluster's name in the database. It is empty if slurmctld has no associations.
	Cluster      string
	Associations []MeteredAssociation
	QOS          []MeteredQOS
}

// Metering returns every account and every QOS, and the associations of one user. It needs no slurmdbd.
func (c *Client) Metering(ctx context.Context, user string) (Metering, error) {
	if err := checkName("user", user); err != nil {
		return Metering{}, cannot(readMetering, err)
	}
	return c.metering(ctx, "users="+user)
}

// MeteringOfAll is like [Client.Metering], with every user's associations. Slurm prints a kilobyte for each.
func (c *Client) MeteringOfAll(ctx context.Context) (Metering, error) { return c.metering(ctx) }

const readMetering = "read slurmctld's limits and counters"

func (c *Client) metering(ctx context.Context, filters ...string) (Metering, error) {
	text, err := c.scontrol(ctx, append([]string{"--oneliner", "show", "assoc_mgr", "flags=assoc,qos"}, filters...)...)
	if err != nil {
		return Metering{}, cannot(readMetering, err)
	}
	metering, err := ParseMetering(text)
	return metering, cannot(readMetering, err)
}

// ParseMetering reads the output of scontrol --oneliner show assoc_mgr.
func ParseMetering(text string) (Metering, error) {
	if !strings.Contains(text, "Current Association Manager state") {
		return Metering{}, badOutput("not the association manager's state", text)
	}
	var metering Metering
	for line := range strings.Lines(text) {
		var err error
		switch {
		case strings.HasPrefix(line, "ClusterName="):
			var association MeteredAssociation
			association, err = parseMeteredAssociation(line)
			metering.Cluster = textBetween(line, "ClusterName=", " ")
			metering.Associations = append(metering.Associations, association)
		case strings.HasPrefix(line, "QOS="):
			var qos MeteredQOS
			qos, err = parseMeteredQOS(line)
			metering.QOS = append(metering.QOS, qos)
		}
		if err != nil {
			return Metering{}, badOutput(err.Error(), line)
		}
	}
	return metering, nil
}

func parseMeteredAssociation(line string) (association MeteredAssociation, err error) {
	// The comment is free text, and comes last.
	line, _, _ = strings.Cut(line, " Comment=")
	association.Account = textBetween(line, " Account=", " UserName=")
	association.User = withoutID(textBetween(line, " UserName=", " Partition="))
	association.Partition = textBetween(line, " Partition=", " Priority=")
	association.Parent = withoutID(textBetween(line, " ParentAccount=", " Lineage="))
	if association.User != "" {
		association.Parent = association.Account
	}
	association.ID, err = strconv.Atoi(textBetween(line, " ID=", " "))
	if err != nil {
		return association, fmt.Errorf("bad id of an association: %w", err)
	}
	association.Meters, err = parseMeters(line)
	return association, err
}

func parseMeteredQOS(line string) (qos MeteredQOS, err error) {
	own, rest, _ := strings.Cut(line, " Account Limits=")
	accounts, users, _ := strings.Cut(rest, " User Limits=")
	qos.Name = withoutID(textBetween(own, "QOS=", " UsageRaw="))
	qos.Meters, err = parseMeters(own)
	if err != nil {
		return qos, err
	}
	qos.Accounts, err = parseMeterBlocks(accounts)
	if err != nil {
		return qos, err
	}
	qos.Users, err = parseMeterBlocks(users)
	return qos, err
}

// parseMeterBlocks reads blocks such as "alice(1000)={MaxJobsPU=4(1) MaxTRESPU=cpu=8(2)}".
func parseMeterBlocks(text string) (map[string]Meters, error) {
	blocks := map[string]Meters{}
	for block := range strings.SplitSeq(text, "}") {
		name, fields, isBlock := strings.Cut(block, "={")
		if !isBlock {
			continue
		}
		meters, err := parseMeters(fields)
		if err != nil {
			return nil, err
		}
		blocks[withoutID(strings.TrimSpace(name))] = meters
	}
	return blocks, nil
}

// parseMeters reads the fields that are limits, and passes over the others.
func parseMeters(text string) (Meters, error) {
	meters := Meters{Counts: map[string]Meter{}, TRES: map[string]map[string]Meter{}}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		isLimit := strings.HasPrefix(name, "Grp") || strings.HasPrefix(name, "Max") || strings.HasPrefix(name, "MinTRES")
		if !isLimit || value == "" {
			continue
		}
		var err error
		if strings.Contains(name, "TRES") {
			meters.TRES[name], err = parseTRESMeters(value)
		} else {
			meters.Counts[name], err = parseMeter(value)
		}
		if err != nil {
			return Meters{}, fmt.Errorf("bad %s: %w", name, err)
		}
	}
	return meters, nil
}

func parseTRESMeters(list string) (map[string]Meter, error) {
	meters := map[string]Meter{}
	for item := range strings.SplitSeq(list, ",") {
		tres, value, _ := strings.Cut(item, "=")
		meter, err := parseMeter(value)
		if err != nil {
			return nil, err
		}
		meters[tres] = meter
	}
	return meters, nil
}

// parseMeter reads "600", "600(20)", "600(0.25)" or "N(20)".
func parseMeter(text string) (meter Meter, err error) {
	limit, used, hasUse := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	meter.Limited = limit != "N"
	if meter.Limited {
		meter.Limit, err = parseCounter(limit)
	}
	if err == nil && hasUse {
		whole, _, _ := strings.Cut(used, ".")
		meter.Used, err = parseCounter(whole)
	}
	return meter, err
}

// maxCounter leaves room to add counters up. Slurm's own have 64 bits, and the memory of a job with no time limit can fill them.
const maxCounter = 1 << 60

func parseCounter(text string) (int64, error) {
	number, err := strconv.ParseUint(text, 10, 64)
	return int64(min(number, maxCounter)), err
}

func textBetween(text, before, after string) string {
	_, rest, _ := strings.Cut(text, before)
	inside, _, _ := strings.Cut(rest, after)
	return inside
}

// withoutID turns "alice(1000)" into "alice".
func withoutID(name string) string {
	if open := strings.LastIndexByte(name, '('); open >= 0 {
		return name[:open]
	}
	return name
}
