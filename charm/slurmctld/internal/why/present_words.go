package why

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
)

// subject begins a sentence about a part, as in `Job 41 ("train", alice)`.
func subject(part report.JobPart) string {
	var about []string
	if part.Tasks > 1 {
		about = append(about, words.Count(part.Tasks, "task"))
	}
	if part.Name != "" {
		about = append(about, quoted(part.Name))
	}
	if part.User != "" {
		about = append(about, part.User)
	}
	if len(about) == 0 {
		return "Job " + shortened(part.ID)
	}
	return "Job " + shortened(part.ID) + " (" + strings.Join(about, ", ") + ")"
}

// plain puts text on one line, without the characters that could control a terminal or turn its text around.
func plain(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

func cutTo(text string, most int) string {
	if runes := []rune(plain(text)); len(runes) > most {
		return words.Elide(string(runes[:most]))
	}
	return plain(text)
}

// shortened is for a name or a list that a user may have made as long as they like.
func shortened(text string) string { return cutTo(text, 60) }

// quoted is for a sentence of Slurm's or a person's. The text cannot close the quotation, and so pass for the answer.
func quoted(text string) string { return `"` + strings.ReplaceAll(cutTo(text, 200), `"`, "'") + `"` }

// cleaned makes every text of an answer plain, whatever it was made from.
func cleaned(why report.Why) report.Why {
	clean := func(texts ...*string) {
		for _, text := range texts {
			*text = plain(*text)
		}
	}
	for i := range why.Notes {
		clean(&why.Notes[i])
	}
	for i := range why.Parts {
		part := &why.Parts[i]
		clean(&part.User, &part.State, &part.Reason, &part.Answer, &part.Nodes)
		for k := range part.Earlier {
			clean(&part.Earlier[k].Text)
		}
		for k := range part.Obstacles {
			obstacle := &part.Obstacles[k]
			clean(&obstacle.Text, &obstacle.Partition)
			for m := range obstacle.Remedies {
				remedy := &obstacle.Remedies[m]
				clean(&remedy.Text)
				for n := range remedy.Commands {
					clean(&remedy.Commands[n])
				}
			}
		}
	}
	return why
}

func sentenceCase(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// listed is such as "a, b and c".
func listed(items []string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// decimal has at most two places, and no zeros at its end.
func decimal(number float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(number, 'f', 2, 64), "0"), ".")
}

// size words MiB.
func size(mebibytes int64) string {
	switch {
	case mebibytes >= 1<<20:
		return decimal(float64(mebibytes)/(1<<20)) + " TiB"
	case mebibytes >= 10<<10 || mebibytes > 0 && mebibytes%(1<<10) == 0:
		return decimal(float64(mebibytes)/(1<<10)) + " GiB"
	}
	return fmt.Sprint(mebibytes, " MiB")
}

// span words minutes exactly, as in "1 day 30 minutes".
func span(minutes int64) string {
	var parts []string
	for _, unit := range []struct {
		name    string
		minutes int64
	}{{"day", 24 * 60}, {"hour", 60}, {"minute", 1}} {
		if count := minutes / unit.minutes; count > 0 || unit.minutes == 1 && len(parts) == 0 {
			parts = append(parts, words.Count(int(count), unit.name))
		}
		minutes %= unit.minutes
	}
	return strings.Join(parts, " ")
}

func timeAsked(minutes int64) string {
	if isUntimed(minutes) {
		return "unlimited time"
	}
	return span(minutes)
}

// nouns names one of each TRES that people count.
var nouns = map[string]string{"cpu": "CPU", "node": "node", "gres/gpu": "GPU"}

// amountOf is such as "8 CPUs" or "4 GiB of memory".
func amountOf(tres string, amount int64) string {
	model, isModel := strings.CutPrefix(tres, "gres/gpu:")
	license, isLicense := strings.CutPrefix(tres, "license/")
	switch {
	case tres == "mem":
		return size(amount) + " of memory"
	case nouns[tres] != "":
		return words.Count(int(amount), nouns[tres])
	case isModel:
		return words.Count(int(amount), shortened(model)+" GPU")
	case isLicense:
		return words.Count(int(amount), "licence") + " of " + license
	}
	return fmt.Sprint(amount, " of ", shortened(tres))
}

// timeOf words minutes of a TRES, as in "4 CPU-hours".
func timeOf(tres string, minutes int64) string {
	noun, isCounted := nouns[tres]
	switch {
	case tres == wall:
		return span(minutes)
	case tres == "mem":
		noun = "MiB"
	case !isCounted:
		noun = tres
	}
	switch {
	case minutes > 0 && minutes < 60:
		return words.Count(int(minutes), noun+"-minute")
	case minutes == 60:
		return "1 " + noun + "-hour"
	}
	return decimal(float64(minutes)/60) + " " + noun + "-hours"
}
