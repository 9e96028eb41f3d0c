package why

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// The topics of a job's own reservation.
const (
	aboutReservation     topic = "reservation"
	aboutLostReservation topic = "lost reservation"
)

// longestPeriods gives the longest time between two starts of a reservation that repeats.
var longestPeriods = map[string]time.Duration{
	"HOURLY": time.Hour, "DAILY": 24 * time.Hour, "WEEKDAY": 3 * 24 * time.Hour, "WEEKEND": 6 * 24 * time.Hour, "WEEKLY": 7 * 24 * time.Hour,
}

// periodOf is 0 for a reservation that does not repeat.
func periodOf(b slurm.Booking) (period time.Duration) {
	for _, flag := range b.Flags {
		period = max(period, longestPeriods[flag])
	}
	return period
}

func hasFlag(b slurm.Booking, flag string) bool { return slices.Contains(b.Flags, flag) }

// ownBookings returns those of the job's reservations that exist. A job may name several.
func (j *judge) ownBookings(reservation string) (own []slurm.Booking) {
	for _, b := range j.Bookings {
		if slices.Contains(hostlist.Split(reservation), b.Name) || b.Name == reservation {
			own = append(own, b)
		}
	}
	return own
}

func (j *judge) ownReservationObstacles(job *slurm.JobDetail) []obstacle {
	// The hold of a job whose reservation has gone says so already.
	if job.Reservation == "" || job.Priority == 0 && readReason(job.Reason).topic == aboutLostReservation {
		return nil
	}
	leave := remedy("let it run without the reservation", updateJob(job, "reservationname="))
	var ways []verdict
	for _, b := range j.ownBookings(job.Reservation) {
		var obstacles []obstacle
		name := shortened(b.Name)
		switch {
		case hasFlag(b, "FLEX"):
		case hasFlag(b, "TIME_FLOAT"):
			obstacles = append(obstacles, found(report.Never, aboutReservation, "Its reservation %s floats, and so always lies ahead.", name).fixedBy(leave))
		case job.Eligible.After(b.End) && periodOf(b) == 0:
			obstacles = append(obstacles, found(report.Never, aboutReservation, "Its reservation %s ends before the job may begin.", name).fixedBy(leave))
		case b.Start.After(j.Now):
			obstacles = append(obstacles, found(report.Waits, aboutReservation, "Its reservation %s has not begun.", name).until(b.Start))
		}
		ways = append(ways, allOf(obstacles))
	}
	if len(ways) == 0 {
		return []obstacle{found(report.Never, aboutLostReservation, "Its reservation %s does not exist any more.", quoted(job.Reservation)).fixedBy(leave)}
	}
	return anyOf(ways).obstacles
}

// confinement returns the only nodes that a job in a reservation may use, or nil if it may use any.
func confinement(own []slurm.Booking) map[string]bool {
	if len(own) == 0 {
		return nil
	}
	nodes := map[string]bool{}
	for _, b := range own {
		if hasFlag(b, "FLEX") || hasFlag(b, "ANY_NODES") {
			return nil
		}
		for name := range setOf(b.Nodes) {
			nodes[name] = true
		}
	}
	return nodes
}

// reservedFrom returns how each node stands that other reservations keep from a job of this length.
func (j *judge) reservedFrom(own []slurm.Booking, length time.Duration) map[string]standing {
	reserved := map[string]standing{}
	// A job in such a reservation may use its nodes whatever else holds them.
	if slices.ContainsFunc(own, func(b slurm.Booking) bool { return hasFlag(b, "MAINT") || hasFlag(b, "OVERLAP") }) {
		return reserved
	}
	for _, b := range j.Bookings {
		isOwn := slices.ContainsFunc(own, func(mine slurm.Booking) bool { return mine.Name == b.Name })
		if isOwn || b.Partial || !b.Start.Before(j.Now.Add(length)) {
			continue
		}
		for name := range setOf(b.Nodes) {
			reserved[name] = worseOf(reserved[name], standingUnder(b, length, j.Now))
		}
	}
	return reserved
}

// standingUnder says when a reservation that a job would run into lets that job have the nodes.
func standingUnder(b slurm.Booking, length time.Duration, now time.Time) standing {
	why := "in reservation " + shortened(b.Name)
	lasts := b.End.Sub(b.Start)
	gap := periodOf(b) - lasts
	room := b.Start.Sub(now)
	switch {
	case hasFlag(b, "TIME_FLOAT"):
		why += ", which floats, and so admits only shorter jobs"
	case periodOf(b) > 0 && gap < length:
		why += ", which repeats, with at most " + span(int64(max(gap, 0)/time.Minute)) + " in between"
		room = gap
	case lasts >= year:
		why += ", which has no end"
	default:
		return standing{readiness: returning, why: why, until: b.End}
	}
	// Such a reservation lets some jobs in, and Slurm does not show which.
	if hasFlag(b, "MAGNETIC") || b.Yields || hasFlag(b, "PURGE_COMP") {
		return standing{readiness: uncertain, why: why}
	}
	// A job that needs all of the room would have to start on the second.
	admits := max(room-room/10, 0).Truncate(time.Minute)
	return standing{readiness: withheld, why: why, wayBack: byDeletingReservation, reservation: b.Name, admits: admits}
}

// admittedBy returns the length of a job for which every reservation on these nodes that has any room has enough, or 0.
func admittedBy(sites []site) (length time.Duration) {
	for _, s := range sites {
		if s.admits > 0 && (length == 0 || s.admits < length) {
			length = s.admits
		}
	}
	return length
}

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	// Slurm has checked the list.
	names, _ := hostlist.Expand(list)
	for _, name := range names {
		set[name] = true
	}
	return set
}
