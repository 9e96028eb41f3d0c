package view

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
)

// Accounts shows the tree of accounts, its allocations and the QOS. name is how the operator starts the plugin.
func Accounts(s Screen, tree report.Accounts, name string) []string {
	var notes []string
	for _, note := range accountsNotes(tree, name) {
		notes = append(notes, s.sentence(note)...)
	}
	return paragraphs(s.accountTree(tree), s.allocationTable(tree), s.qosTable(tree), notes)
}

func (s Screen) accountTree(tree report.Accounts) []string {
	hasGPUs := slices.ContainsFunc(tree.Accounts, func(a report.Account) bool { return a.Used != nil && a.Used.GPU > 0 })
	row := func(name cell, figures ...string) []cell {
		cells := []cell{name}
		for _, figure := range figures {
			cells = append(cells, cell{text: clean(figure), right: true})
		}
		if !hasGPUs {
			return cells[:len(cells)-1]
		}
		return cells
	}
	rows := [][]cell{row(cell{text: "Account"}, "Shares", "Part", "Users", "CPU-hours", "GPU-hours")}
	texts := []string{s.paint(bold, "Settings")}
	depths := map[string]int{}
	for _, account := range tree.Accounts {
		indent := strings.Repeat(" ", depths[account.Parent])
		depths[account.Name] = len(indent) + 1
		cpu := "?"
		gpu := "?"
		if account.Used != nil {
			cpu = hoursFigure(account.Used.CPU)
			gpu = hoursFigure(account.Used.GPU)
		}
		users := strconv.Itoa(account.UserCount)
		rows = append(rows, row(cell{text: indent + clean(account.Name), colour: bold}, account.Shares.Shares, partOfCluster(account.OfCluster), users, cpu, gpu))
		settings := recordSettings(tree, account.Ownership, account.Keys)
		if len(account.Coordinators) > 0 {
			settings += " coordinators=" + strings.Join(account.Coordinators, ",")
		}
		texts = append(texts, clean(settings))
		for _, user := range account.Users {
			rows = append(rows, row(cell{text: indent + " - " + clean(userLabel(user))}, user.Shares.Shares, partOfCluster(user.OfCluster), "", "", ""))
			texts = append(texts, clean(userSettings(tree, user)))
		}
	}
	return s.withTexts(rows, texts)
}

func userLabel(user report.AccountUser) string {
	if user.Partition == "" {
		return user.Name
	}
	return user.Name + " on " + user.Partition
}

// userSettings marks the rarer case, since most users have only one account.
func userSettings(tree report.Accounts, user report.AccountUser) string {
	settings := recordSettings(tree, user.Ownership, user.Keys)
	if !user.Default {
		return settings + " (not the default account)"
	}
	return settings
}

// recordSettings lists the keys that bear on jobs. JSON has the others too.
func recordSettings(tree report.Accounts, ownership report.Ownership, keys map[string]string) string {
	var parts []string
	switch {
	case ownership == report.Leaving:
		parts = append(parts, "(leaving)")
	case ownership == report.ByHand && tree.OptionSet:
		parts = append(parts, "(by hand)")
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if key != "Description" && key != "Organization" && key != "Comment" {
			parts = append(parts, key+"="+keys[key])
		}
	}
	return strings.Join(parts, " ")
}

func partOfCluster(part float64) string {
	if part > 0 && part < 0.0005 {
		return "<0.1%"
	}
	return strconv.FormatFloat(100*part, 'f', 1, 64) + "%"
}

// hoursFigure drops the decimals of a large figure.
func hoursFigure(hours float64) string {
	if hours >= 100 {
		hours = math.Round(hours)
	}
	return strconv.FormatFloat(hours, 'f', -1, 64)
}

var hoursOfTRES = map[string]string{"cpu": "CPU-hours", "gres/gpu": "GPU-hours"}

func (s Screen) allocationTable(tree report.Accounts) []string {
	figure := func(text string) cell { return cell{text: text, right: true} }
	rows := [][]cell{{{text: "Allocation"}, {text: "Of"}, figure("Budget"), figure("Spent"), figure("Left"), figure("Committed")}}
	renewals := []string{s.paint(bold, "Renews")}
	for _, account := range tree.Accounts {
		for _, balance := range account.Allocations {
			left := figure(hoursFigure(balance.Left))
			switch {
			case balance.Budget > 0 && balance.Left == 0:
				left.colour = red
			case balance.Left < balance.Budget/10:
				left.colour = yellow
			}
			rows = append(rows, []cell{
				{text: clean(account.Name)}, {text: hoursOfTRES[balance.TRES]},
				figure(hoursFigure(balance.Budget)), figure(hoursFigure(balance.Spent)), left, figure(hoursFigure(balance.Committed)),
			})
			renews := "never"
			if !balance.Renews.IsZero() {
				renews = balance.Renews.Format(time.DateOnly)
			}
			renewals = append(renewals, renews)
		}
	}
	if len(rows) == 1 {
		return nil
	}
	return s.withTexts(rows, renewals)
}

func (s Screen) qosTable(tree report.Accounts) []string {
	rows := [][]cell{{{text: "QOS"}}}
	texts := []string{s.paint(bold, "Settings")}
	for _, qos := range tree.QOS {
		rows = append(rows, []cell{{text: clean(qos.Name)}})
		texts = append(texts, clean(recordSettings(tree, qos.Ownership, qos.Keys)))
	}
	if len(rows) == 1 {
		return nil
	}
	return s.withTexts(rows, texts)
}

func accountsNotes(tree report.Accounts, name string) []string {
	notes := append([]string{"Hours are those used since " + tree.UsedSince.Format(time.DateOnly) + ", and include the accounts below."}, tree.Notes...)
	if tree.UsersOmitted {
		notes = append(notes, "To list the users, name their account, or add --users.")
	}
	if tree.Enforce == "" {
		notes = append(notes, "Slurm enforces no account and no limit now.")
	}
	if !tree.OptionSet {
		notes = append(notes, "The option accounts is unset. `"+name+" accounts --adopt` prints it for this database.")
	}
	return notes
}
