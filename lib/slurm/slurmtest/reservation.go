package slurmtest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

type reservation struct {
	name, partition string
	users, accounts string
	nodes           []*node
	start, end      time.Time
	// allNodes is Slurm's flag ALL_NODES, or PART_NODES if there is a partition.
	allNodes bool
}

func (c *Cluster) reserved(n *node) bool {
	return slices.ContainsFunc(c.reservations, func(r *reservation) bool { return !r.start.After(c.now) && slices.Contains(r.nodes, n) })
}

func (c *Cluster) expireReservations() {
	c.reservations = slices.DeleteFunc(c.reservations, func(r *reservation) bool { return c.due(r.end) })
}

// refillReservations gives those on Nodes=ALL the nodes that there are now, which may be none.
func (c *Cluster) refillReservations() {
	for _, r := range c.reservations {
		if p := c.partition(r.partition); r.allNodes && p != nil {
			r.nodes = slices.Clone(p.nodes)
		} else if r.allNodes {
			r.nodes = slices.Clone(c.nodes)
		}
	}
}

// createReservation takes StartTime as now or now+SECONDS, and Duration in minutes.
func (c *Cluster) createReservation(settings map[string]string) host.Output {
	r := &reservation{name: settings["reservationname"], partition: settings["partitionname"], allNodes: settings["nodes"] == "ALL"}
	r.users = settings["users"]
	r.accounts = settings["accounts"]
	delay, _ := strconv.Atoi(strings.TrimPrefix(settings["starttime"], "now"))
	minutes, err := strconv.Atoi(settings["duration"])
	if err != nil || r.name == "" {
		return refused("A reservation needs a name and a duration in minutes")
	}
	r.start = c.now.Add(time.Duration(delay) * time.Second).Truncate(time.Second)
	r.end = r.start.Add(time.Duration(minutes) * time.Minute)
	var known bool
	r.nodes, known = c.nodesNamed(settings["nodes"])
	switch p := c.partition(r.partition); {
	case r.partition != "" && p == nil:
		return refused("Error creating the reservation: " + invalidPartition)
	case p != nil && r.allNodes:
		r.nodes = slices.Clone(p.nodes)
	}
	if !known || len(r.nodes) == 0 {
		return refused("Error creating the reservation: " + invalidNode)
	}
	c.reservations = append(c.reservations, r)
	return printed("Reservation created: " + r.name + "\n")
}

func (c *Cluster) deleteReservation(name string) host.Output {
	at := slices.IndexFunc(c.reservations, func(r *reservation) bool { return r.name == name })
	if at < 0 {
		return refused("delete_reservation " + name + ": Requested reservation is invalid")
	}
	c.reservations = slices.Delete(c.reservations, at, at+1)
	return host.Output{}
}
