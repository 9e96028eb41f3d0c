package slurm

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"time"
)

// NoBound is a partition's limit on nodes, CPUs or memory where Slurm prints UNLIMITED.
const NoBound = math.MaxInt32

// PartitionRules is what a partition demands of its jobs.
type PartitionRules struct {
	Name  string
	State PartitionState
	// MaxTime is in minutes, or [NoTimeLimit].
	MaxTime                            int64
	MinNodes, MaxNodes, MaxCPUsPerNode int
	// MaxMemPerNode and DefMemPerCPU are in MiB. DefMemPerCPU is 0 if the partition has none.
	MaxMemPerNode, DefMemPerCPU int64
	// An empty Allow list allows all.
	AllowAccounts, DenyAccounts, AllowQOS, DenyQOS []string
	// QOS is the partition's own, whose limits apply to each of its jobs.
	QOS              string
	NeedsReservation bool
}

// recordFields reads the words of the form Key=value in a record of scontrol's. The first of a key counts.
func recordFields(record string) map[string]string {
	fields := map[string]string{}
	for word := range strings.FieldsSeq(record) {
		key, value, isField := strings.Cut(word, "=")
		if _, seen := fields[key]; isField && !seen {
			fields[key] = unlessNull(value)
		}
	}
	return fields
}

// PartitionRules returns the rules of every partition, by name.
func (c *Client) PartitionRules(ctx context.Context) (map[string]PartitionRules, error) {
	const what = "read the partitions' rules"
	text, err := c.scontrol(ctx, "--all", "show", "partitions")
	if err == nil {
		_, err = parsePartitions(text)
	}
	if err != nil {
		return nil, cannot(what, err)
	}
	rules := map[string]PartitionRules{}
	for record := range strings.SplitSeq(text, "\n\n") {
		fields := recordFields(record)
		if name := fields["PartitionName"]; name != "" {
			rules[name] = parsePartitionRules(fields)
		}
	}
	return rules, nil
}

func parsePartitionRules(fields map[string]string) PartitionRules {
	bound := func(key string) int {
		if number := int(amount(fields[key])); number > 0 {
			return number
		}
		return NoBound
	}
	names := func(key string) []string {
		if fields[key] == "ALL" {
			return nil
		}
		return splitNames(strings.ToLower(fields[key]))
	}
	return PartitionRules{
		Name: fields["PartitionName"], State: PartitionState(fields["State"]), MaxTime: parseMinutes(fields["MaxTime"]),
		MinNodes: int(amount(fields["MinNodes"])), MaxNodes: bound("MaxNodes"), MaxCPUsPerNode: bound("MaxCPUsPerNode"),
		MaxMemPerNode: int64(bound("MaxMemPerNode")), DefMemPerCPU: int64(amount(fields["DefMemPerCPU"])),
		AllowAccounts: names("AllowAccounts"), DenyAccounts: names("DenyAccounts"), AllowQOS: names("AllowQos"), DenyQOS: names("DenyQos"),
		QOS: strings.TrimSuffix(fields["QoS"], "N/A"), NeedsReservation: fields["ReqResv"] == "YES",
	}
}

// NodeOffer is what a node has for jobs, and what jobs hold of that now.
type NodeOffer struct {
	Name                 string
	Partitions, Features []string
	// CPUs and Memory leave out what is kept for the system. Memory and TmpDisk are in MiB.
	CPUs, ThreadsPerCore int
	Memory, TmpDisk      int64
	// Gres is as [CountGres] returns it.
	Gres map[string]int
	// Used.LastBusy is not set.
	Used Load
	// ResumeAfter is when Slurm ends the node's drain by itself, or zero.
	ResumeAfter time.Time
}

// NodeOffers returns the offer of every node, hidden and FUTURE ones included.
func (c *Client) NodeOffers(ctx context.Context) ([]NodeOffer, error) {
	const what = "read what the nodes offer"
	text, err := c.scontrol(ctx, "--all", "--future", "--details", "show", "nodes")
	if err != nil || text == "No nodes in the system\n" {
		return nil, cannot(what, err)
	}
	if !strings.HasPrefix(text, nodeStart) {
		return nil, cannot(what, badOutput("not a list of nodes", text))
	}
	var offers []NodeOffer
	lists := nameLists{}
	for record := range strings.SplitSeq(text, "\n\n"+nodeStart) {
		// A reason or a comment is free text, and comes after this line.
		record, _, isWhole := strings.Cut(strings.TrimPrefix(record, nodeStart), "\n   CfgTRES=")
		if isWhole {
			offers = append(offers, parseNodeOffer(record, lists))
		}
	}
	return offers, nil
}

func parseNodeOffer(record string, lists nameLists) NodeOffer {
	record = strings.ReplaceAll(record, "\n", " ")
	value := func(key string) string { return unlessNull(valueOf(record, " "+key+"=")) }
	number := func(key string) int64 { return int64(amount(value(key))) }
	offer := NodeOffer{
		Name: firstWord(record), Partitions: lists.split(value("Partitions")), Features: lists.split(value("AvailableFeatures")),
		CPUs: int(number("CPUEfctv")), ThreadsPerCore: int(number("ThreadsPerCore")),
		Memory: number("RealMemory") - number("MemSpecLimit"), TmpDisk: number("TmpDisk"),
		Used: Load{CPUs: int(number("CPUAlloc")), Memory: number("AllocMem")},
	}
	if gres := value("Gres"); gres != "" {
		offer.Gres = CountGres(gres)
		offer.Used.Gres = CountGres(value("GresUsed"))
	}
	offer.ResumeAfter, _ = parseTime(value("ResumeAfterTime"))
	return offer
}

// Booking is when a reservation holds its nodes.
type Booking struct {
	Name string
	// Nodes is a hostlist.
	Nodes string
	// Start and End are those of the present or the next time, if the reservation repeats.
	Start, End time.Time
	// Flags are Slurm's, such as MAINT or DAILY.
	Flags []string
	// Partial is set if it holds only some cores of its nodes.
	Partial bool
	// Yields is set if a job that takes a warning signal may run into it.
	Yields bool
}

// Bookings returns the present and future reservations.
func (c *Client) Bookings(ctx context.Context) ([]Booking, error) {
	const what = "read the reservations' times"
	text, err := c.scontrol(ctx, "--json", "show", "reservations")
	if err == nil {
		_, err = parseReservations(text)
	}
	if err != nil {
		return nil, cannot(what, err)
	}
	var reply struct {
		Reservations []struct {
			jsonReservation
			StartTime     jsonNumber        `json:"start_time"`
			MaxStartDelay jsonNumber        `json:"max_start_delay"`
			Cores         []json.RawMessage `json:"core_specializations"`
		}
	}
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		return nil, cannot(what, badOutput(err.Error(), text))
	}
	var bookings []Booking
	for _, r := range reply.Reservations {
		bookings = append(bookings, Booking{
			Name: r.Name, Nodes: r.Nodes, Start: unixTime(int64(r.StartTime)), End: unixTime(int64(r.EndTime)), Flags: r.Flags,
			Partial: len(r.Cores) > 0, Yields: r.MaxStartDelay > 0,
		})
	}
	return bookings, nil
}

// LicensePool counts the licences of one name. A Remote pool is defined in the accounting database.
type LicensePool struct {
	Total, Free int
	Remote      bool
}

// Licenses returns the pools by name.
func (c *Client) Licenses(ctx context.Context) (map[string]LicensePool, error) {
	text, err := c.scontrol(ctx, "--oneliner", "show", "licenses")
	if err != nil {
		return nil, cannot("list licences", err)
	}
	pools := map[string]LicensePool{}
	for line := range strings.Lines(text) {
		fields := recordFields(line)
		if name := fields["LicenseName"]; name != "" {
			pools[name] = LicensePool{Total: int(amount(fields["Total"])), Free: int(amount(fields["Free"])), Remote: fields["Remote"] == "yes"}
		}
	}
	return pools, nil
}
