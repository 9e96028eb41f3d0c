package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Partitions returns every partition, hidden ones included. A cluster may have none.
func (c *Client) Partitions(ctx context.Context) ([]Partition, error) {
	var partitions []Partition
	// The JSON of 24.11 does not say which is the default.
	text, err := c.scontrol(ctx, "--all", "show", "partitions")
	if err == nil {
		partitions, err = parsePartitions(text)
	}
	return partitions, cannot("list partitions", err)
}

func parsePartitions(text string) ([]Partition, error) {
	if text == "No partitions in the system\n" {
		return nil, nil
	}
	body, complete := strings.CutSuffix(text, "\n\n")
	if !complete {
		return nil, badOutput("not a list of partitions", text)
	}
	var partitions []Partition
	for record := range strings.SplitSeq(body, "\n\n") {
		title, _, _ := strings.Cut(record, "\n")
		name, named := strings.CutPrefix(title, "PartitionName=")
		_, nodes, hasNodes := strings.Cut(record, "\n   Nodes=")
		nodes, _, _ = strings.Cut(nodes, "\n")
		state := valueOf(record, "\n   State=")
		if !named || name == "" || !hasNodes || state == "" {
			return nil, badOutput("incomplete partition", record)
		}
		partitions = append(partitions, Partition{
			Name:    name,
			State:   PartitionState(state),
			Default: valueOf(record, " Default=") == "YES",
			Nodes:   unlessNull(nodes),
		})
	}
	return partitions, nil
}

// SetPartitionState changes a partition's state until the next reconfigure or restart.
func (c *Client) SetPartitionState(ctx context.Context, name string, state PartitionState) error {
	err := checkName("partition", name)
	switch state {
	case PartitionUp, PartitionDown, PartitionDrain, PartitionInactive:
	default:
		err = fmt.Errorf("%.40q is not a partition state", state)
	}
	if err == nil {
		_, err = c.scontrol(ctx, "update", "partitionname="+name, "state="+string(state))
	}
	return cannot("set the state of partition "+name, err)
}

// Reservations returns the present and future reservations.
func (c *Client) Reservations(ctx context.Context) ([]Reservation, error) {
	var reservations []Reservation
	// Names and comments are free text, and there are few enough for JSON.
	text, err := c.scontrol(ctx, "--json", "show", "reservations")
	if err == nil {
		reservations, err = parseReservations(text)
	}
	return reservations, cannot("list reservations", err)
}

type jsonReservation struct {
	Name, Partition string
	Nodes           string     `json:"node_list"`
	EndTime         jsonNumber `json:"end_time"`
	Flags           []string
}

func parseReservations(text string) ([]Reservation, error) {
	reply, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	if reply.Reservations == nil {
		return nil, badOutput("no list of reservations", text)
	}
	var reservations []Reservation
	for _, r := range reply.Reservations {
		reservations = append(reservations, Reservation{
			Name: r.Name, Nodes: r.Nodes, Partition: r.Partition, EndTime: unixTime(int64(r.EndTime)),
			AllNodes: slices.Contains(r.Flags, "ALL_NODES") || slices.Contains(r.Flags, "PART_NODES"),
		})
	}
	return reservations, nil
}
