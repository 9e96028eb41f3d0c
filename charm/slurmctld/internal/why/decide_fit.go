package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// aboutNodes is the topic of nodes that are busy, out of service or too small.
const aboutNodes topic = "nodes"

// fit is how a job fits the nodes of one partition.
type fit struct {
	obstacles []obstacle
	// isTooLarge is set if it would not fit even with every node in service.
	isTooLarge bool
	// leastNodes is how many nodes it would get at least, and leastCPUs how many CPUs the smallest suitable node has.
	leastNodes, leastCPUs int
	// shorter is a time limit with which reservations would let it in, or 0.
	shorter time.Duration
}

// fitKey is equal for jobs that fit alike.
type fitKey struct {
	partition, demand string
	length            time.Duration
	maxNodesIsSure    bool
}

func (j *judge) fitOf(w way) fit {
	d := j.demandIn(w)
	key := fitKey{partition: w.partition.Name, demand: fmt.Sprintf("%#v", d), maxNodesIsSure: w.job.MaxNodesIsSure}
	if len(j.Bookings) > 0 {
		key.length = duration(leastTime(w.job))
	}
	if known, isKnown := j.fits[key]; isKnown {
		return known
	}
	f := j.tryFit(key.partition, d, key.length)
	if !key.maxNodesIsSure && allOf(f.obstacles).outlook == report.Never {
		d.maxNodes = 0
		if loose := j.tryFit(key.partition, d, key.length); allOf(loose.obstacles).outlook != report.Never {
			f.obstacles[0].Outlook = report.Unknown
			f.obstacles[0].Text += " But it may be free to spread over more nodes."
		}
	}
	if f.shorter > 0 && allOf(j.tryFit(key.partition, d, f.shorter).obstacles).outlook == report.Never {
		f.shorter = 0
	}
	j.fits[key] = f
	return f
}

// tryFit takes in nodes that are ever harder to get, until the job fits. The last that it needed decide.
func (j *judge) tryFit(partition string, d demand, length time.Duration) fit {
	open := j.openSites(partition, d, length)
	suitable := slices.DeleteFunc(slices.Clone(open), func(s site) bool { return !d.suits(s) })
	upTo := func(most readiness) []site {
		return slices.DeleteFunc(slices.Clone(suitable), func(s site) bool { return s.readiness > most })
	}
	var f fit
	f.leastNodes = d.nodesNeeded(upTo(withheld), wholeRoom)
	if f.leastNodes == 0 {
		f.isTooLarge = true
		f.obstacles = []obstacle{j.allowForNewNodes(partition, j.misfit(partition, d, open, upTo(withheld)))}
		return f
	}
	f.leastCPUs = slices.MinFunc(upTo(withheld), func(a, b site) int { return a.CPUs - b.CPUs }).CPUs
	for most := ready; most <= withheld; most++ {
		sites := upTo(most)
		switch {
		case d.nodesNeeded(sites, wholeRoom) == 0:
			continue
		case most != ready:
			f.obstacles = []obstacle{j.allowForNewNodes(partition, j.absence(d, sites, most))}
			f.shorter = admittedBy(sites)
		case d.nodesNeeded(sites, d.freeRoom) == 0:
			f.obstacles = []obstacle{busy(d, sites)}
		}
		break
	}
	return f
}

// openSites returns the partition's nodes that the job has not ruled out, each as it stands for this job.
func (j *judge) openSites(partition string, d demand, length time.Duration) (open []site) {
	own := j.ownBookings(d.reservation)
	only := confinement(own)
	reserved := j.reservedFrom(own, length)
	excluded := setOf(d.excludedNodes)
	// The autoscaler adds no node for a job that has named its nodes or a reservation.
	isTied := d.requiredNodes != "" || d.reservation != ""
	for _, s := range j.sites[partition] {
		if excluded[s.Name] || only != nil && !only[s.Name] || s.isSpare && isTied {
			continue
		}
		s.standing = worseOf(s.standing, reserved[s.Name])
		if s.isScalingDown && isTied {
			s.standing = worseOf(s.standing, standing{readiness: uncertain, why: "drained by the autoscaler, which keeps no node for a job that names its nodes or a reservation"})
		}
		open = append(open, s)
	}
	return open
}

// allowForNewNodes takes "never" back while a unit is joining, or a node's hardware is about to change.
func (j *judge) allowForNewNodes(partition string, o obstacle) obstacle {
	if o.Outlook != report.Never {
		return o
	}
	if units := j.joining(partition); len(units) > 0 {
		o.Outlook = report.Unknown
		o.Text += " But more is on its way: " + words.Names(units) + "."
	} else if slices.ContainsFunc(j.sites[partition], func(s site) bool { return s.isChanging }) {
		o.Outlook = report.Unknown
		o.Text += " But the settings of some nodes are about to change."
	}
	return o
}

func busy(d demand, sites []site) obstacle {
	var whole, free room
	whole.gres = map[string]int{}
	free.gres = map[string]int{}
	for _, s := range sites {
		whole.add(wholeRoom(s))
		free.add(d.freeRoom(s))
	}
	figures := []string{fmt.Sprintf("%d of %s", free.cpus, amountOf("cpu", int64(whole.cpus))), amountOf("mem", free.memory)}
	for _, name := range d.gresNames() {
		figures = append(figures, fmt.Sprintf("%d of %s", free.gres[name], amountOf("gres/"+name, int64(whole.gres[name]))))
	}
	return found(report.Waits, aboutNodes, "It asks for %s. Other jobs leave %s free on the %s that could run it.",
		d.inWords(), listed(figures), words.Count(len(sites), "node"))
}

func (r *room) add(more room) {
	r.cpus += more.cpus
	r.memory += more.memory
	for name, count := range more.gres {
		r.gres[name] += count
	}
}

// absence names the nodes that a job cannot do without, and that are not in service.
func (j *judge) absence(d demand, sites []site, most readiness) obstacle {
	required := setOf(d.requiredNodes)
	groups := map[standing][]site{}
	for _, s := range sites {
		isNeeded := len(required) < max(d.nodes, d.maxNodes) || len(required) == 0 || required[s.Name]
		if s.readiness == most && isNeeded {
			groups[s.standing] = append(groups[s.standing], s)
		}
	}
	standings := slices.SortedFunc(maps.Keys(groups), func(a, b standing) int {
		return cmp.Or(len(groups[b])-len(groups[a]), hostlist.Compare(groups[a][0].Name, groups[b][0].Name))
	})
	var causes []string
	for _, s := range standings {
		if groups[s][0].isSpare {
			causes = append(causes, s.why)
		} else {
			causes = append(causes, words.Names(namesOf(groups[s]))+" ("+s.why+")")
		}
	}
	outlook := map[readiness]report.Outlook{returning: report.Waits, uncertain: report.Unknown, withheld: report.Never}[most]
	o := found(outlook, aboutNodes, "It asks for %s, and cannot have that without %s.", d.inWords(), words.List(causes, maxTerms))
	switch most {
	case returning:
		return o.until(d.earliestFit(sites))
	case uncertain:
		return o.fixedBy(remedy("see what ails the nodes", "juju slurm status"))
	}
	var absent []site
	for _, s := range standings {
		absent = append(absent, groups[s]...)
	}
	return o.fixedBy(j.bringBack(absent))
}

// earliestFit returns when enough nodes have come back. It is zero if those that give no time could be enough.
func (d demand) earliestFit(sites []site) time.Time {
	times := []time.Time{{}}
	for _, s := range sites {
		times = append(times, s.until)
	}
	slices.SortFunc(times, time.Time.Compare)
	for _, at := range slices.CompactFunc(times, time.Time.Equal) {
		back := slices.DeleteFunc(slices.Clone(sites), func(s site) bool { return s.until.After(at) })
		if d.nodesNeeded(back, wholeRoom) > 0 {
			return at
		}
	}
	return time.Time{}
}

func (j *judge) bringBack(absent []site) report.Remedy {
	needing := func(way wayBack) []site {
		return slices.DeleteFunc(slices.Clone(absent), func(s site) bool { return s.wayBack&way == 0 })
	}
	// resume comes last, since it refuses a node that Muster keeps out too.
	var commands, units, deletions []string
	for _, s := range needing(byNodeConfigured) {
		units = append(units, s.unit)
	}
	if len(units) > 0 {
		commands = append(commands, command(slices.Concat([]string{"juju", "run"}, units, []string{"node-configured"})...))
	}
	if sites := needing(byEndOfMaintenance); len(sites) > 0 {
		commands = append(commands, command("juju", "run", j.Primary, "set-maintenance", "drain=false", "nodes="+hostlist.Compress(namesOf(sites))))
	}
	if sites := needing(byResume); len(sites) > 0 {
		commands = append(commands, command("juju", "run", j.Primary, "resume", "nodename="+hostlist.Compress(namesOf(sites))))
	}
	for _, s := range needing(byDeletingReservation) {
		deletion := command("scontrol", "delete", "reservationname="+s.reservation)
		if !slices.Contains(deletions, deletion) {
			deletions = append(deletions, deletion)
		}
	}
	var steps []string
	if len(commands) > 0 {
		steps = append(steps, "put enough of them into service, once they are fit for jobs")
	}
	if len(deletions) > 0 {
		steps = append(steps, "delete the reservation, as root, if nobody needs it")
	}
	return remedy(strings.Join(steps, ", and "), slices.Concat(commands, deletions)...)
}

func namesOf(sites []site) []string {
	names := make([]string, len(sites))
	for i, s := range sites {
		names[i] = s.Name
	}
	return names
}

// misfit says why a job would not fit even with every node in service.
func (j *judge) misfit(partition string, d demand, open, suitable []site) obstacle {
	staying := slices.DeleteFunc(slices.Clone(open), func(s site) bool { return s.readiness == gone })
	where := "partition " + partition
	if len(open) < len(j.sites[partition]) {
		where = "what it may use of " + where
	}
	missing := setOf(d.requiredNodes)
	for _, s := range suitable {
		delete(missing, s.Name)
	}
	switch {
	case len(missing) > 0:
		return found(report.Never, aboutNodes, "It asks for %s, and names %s, which cannot give it that in %s.",
			d.inWords(), words.Names(slices.Collect(maps.Keys(missing))), where)
	case len(staying) == 0:
		o := found(report.Never, aboutNodes, "No node is left in %s.", where)
		if slices.Contains(j.Applications, partition) && d.reservation == "" {
			return o.fixedBy(remedy("add a node", command("juju", "add-unit", partition)))
		}
		return o
	case len(suitable) == 0:
		return found(report.Never, aboutNodes, "It asks for %s. No node in %s suits it: %s.", d.inWords(), where, d.shortfall(staying))
	}
	whole := room{gres: map[string]int{}}
	for _, s := range suitable {
		whole.add(wholeRoom(s))
	}
	figures := []string{amountOf("cpu", int64(whole.cpus)), amountOf("mem", whole.memory)}
	for _, name := range d.gresNames() {
		figures = append(figures, amountOf("gres/"+name, int64(whole.gres[name])))
	}
	o := found(report.Never, aboutNodes, "It asks for %s, and %s has %s that could serve, with %s in all.",
		d.inWords(), where, words.Count(len(suitable), "node"), listed(figures))
	return o.fixedBy(d.growth(suitable)...)
}

// growth says how many more nodes like the largest would make the job fit, if any number would.
func (d demand) growth(suitable []site) []report.Remedy {
	ofUnits := slices.DeleteFunc(slices.Clone(suitable), func(s site) bool { return s.application == "" })
	if len(ofUnits) == 0 || d.reservation != "" {
		return nil
	}
	largest := slices.MaxFunc(ofUnits, func(a, b site) int { return a.CPUs - b.CPUs })
	needed := d.nodesNeeded(slices.Concat(suitable, slices.Repeat([]site{largest}, report.MaxScale)), wholeRoom)
	if needed == 0 {
		return nil
	}
	more := max(needed-len(suitable), 1)
	for d.nodesNeeded(slices.Concat(suitable, slices.Repeat([]site{largest}, more)), wholeRoom) == 0 {
		more++
	}
	return []report.Remedy{remedy("add "+words.Count(more, "node"), command("juju", "add-unit", largest.application, "-n", strconv.Itoa(more)))}
}

// shortfall names the first thing of which no node has enough.
func (d demand) shortfall(sites []site) string {
	most := func(of func(site) int64) int64 {
		return of(slices.MaxFunc(sites, func(a, b site) int { return cmp.Compare(of(a), of(b)) }))
	}
	if cpus := most(func(s site) int64 { return int64(min(s.CPUs, d.maxCPUsPerNode)) }); cpus < int64(d.cpusPerNode) {
		return "none gives a job more than " + amountOf("cpu", cpus)
	}
	if memory := most(func(s site) int64 { return s.Memory }); memory < d.memoryOnEachNode() {
		return "none has more than " + amountOf("mem", memory) + " for jobs"
	}
	for _, name := range d.gresNames() {
		if count := most(func(s site) int64 { return int64(s.Gres[name]) }); count < int64(max(d.gresPerNode[name], 1)) {
			return "none has more than " + amountOf("gres/"+name, count)
		}
	}
	if disk := most(func(s site) int64 { return s.TmpDisk }); disk < d.tmpDisk {
		return "none has more than " + size(disk) + " of temporary disk"
	}
	if d.constraint != "" {
		return "none that is large enough has those features"
	}
	return "none has all of that at once"
}

// gresNames leaves out a resource's general name if the job asks for a type of it.
func (d demand) gresNames() []string {
	all := slices.Concat(slices.Collect(maps.Keys(d.gresPerNode)), slices.Collect(maps.Keys(d.gresPerJob)))
	slices.Sort(all)
	all = slices.Compact(all)
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return slices.ContainsFunc(all, func(other string) bool { return strings.HasPrefix(other, name+":") })
	})
}

// inWords is such as "8 CPUs, 4 GiB of memory and 2 GPUs on 2 nodes".
func (d demand) inWords() string {
	parts := []string{amountOf("cpu", int64(d.cpus))}
	if memory := max(d.memoryPerCPU*int64(d.cpus), d.memoryPerNode*int64(d.nodes)); memory > 0 {
		parts = append(parts, amountOf("mem", memory))
	}
	for _, name := range d.gresNames() {
		parts = append(parts, amountOf("gres/"+name, int64(max(d.gresPerNode[name]*d.nodes, d.gresPerJob[name]))))
	}
	text := listed(parts)
	switch {
	case d.exclusive:
		text += " on " + words.Count(d.nodes, "whole node")
	case d.nodes > 1 || d.maxNodes == 1 && d.cpus > 1:
		text += " on " + words.Count(d.nodes, "node")
	}
	if d.constraint != "" {
		text += " with the features " + quoted(d.constraint)
	}
	return text
}
