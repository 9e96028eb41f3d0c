package slurmdb

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

// Resources of the first types stand alone, and those of the others have a name after a slash.
var (
	plainTRES = []string{"billing", "cpu", "energy", "mem", "node", "pages", "vmem"}
	namedTRES = []string{"bb", "fs", "gres", "ic", "license"}
	tresName  = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.:@+/-]{0,126}[a-z0-9_]$|^[a-z0-9_]$`)
)

// maxAmount is the largest amount that sacctmgr prints exactly, since it prints memory through a float.
const maxAmount = 1 << 53

// units are the suffixes of an amount. Each is 1024 times the one before.
const units = "KMGTP"

func parseTRESList(key Key, text string) (Values, error) {
	if isUnlimited(text) || len(items(text)) == 0 {
		return nil, errors.New("name each resource, as cpu=8,mem=4G; cpu=-1 clears one")
	}
	values := Values{}
	for _, item := range items(text) {
		name, amount, found := strings.Cut(item, "=")
		if !found {
			return nil, fmt.Errorf("%.40q is not RESOURCE=AMOUNT, as cpu=8 or gres/gpu=2", item)
		}
		tres, err := parseTRESName(name)
		if err != nil {
			return nil, err
		}
		if _, twice := values[key.For(tres)]; twice {
			return nil, fmt.Errorf("%s is given twice", tres)
		}
		canonical, err := parseAmount(tres, typed.Trim(amount))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tres, err)
		}
		values[key.For(tres)] = canonical
	}
	return values, nil
}

func parseTRESName(text string) (string, error) {
	tres := strings.ToLower(typed.Trim(text))
	kind, name, _ := strings.Cut(tres, "/")
	if slices.Contains(plainTRES, tres) || slices.Contains(namedTRES, kind) && tresName.MatchString(name) {
		return tres, nil
	}
	return "", fmt.Errorf("%.40q is not a resource; give %s, or a name such as gres/gpu or license/matlab", text, strings.Join(plainTRES, ", "))
}

// inMegabytes reports whether a bare amount of the resource counts megabytes.
func inMegabytes(tres string) bool {
	return tres == "mem" || strings.HasPrefix(tres, "bb/")
}

// Amount reads the value of one resource in a limit on TRES. Memory is in megabytes.
func Amount(tres, text string) (uint64, error) {
	digits := strings.TrimRight(text, "BbiKkMmGgTtPp")
	suffix := strings.ToUpper(text[len(digits):])
	// sacctmgr prints the memory of a GPU in megabytes, and so that is how it is read here.
	isMemory := inMegabytes(tres) || tres == "gres/gpumem"
	power := 0
	if suffix != "" {
		power = strings.IndexByte(units, suffix[0]) + 1
		if power == 0 || !slices.Contains([]string{"", "B", "IB"}, suffix[1:]) {
			return 0, badAmount(text)
		}
		if isMemory {
			power -= len("KM")
		}
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || strings.Trim(digits, "0123456789.") != "" {
		return 0, badAmount(text)
	}
	number = math.Ldexp(number, 10*power)
	switch {
	case number >= maxAmount:
		return 0, fmt.Errorf("%.40q is too large", text)
	case number != math.Trunc(number) && isMemory:
		return 0, fmt.Errorf("%.40q is not a whole number of megabytes", text)
	case number != math.Trunc(number):
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return uint64(number), nil
}

func badAmount(text string) error {
	return fmt.Errorf("%.40q is not an amount such as 8 or 4G, or -1 for none", text)
}

func parseAmount(tres, text string) (string, error) {
	if isUnlimited(text) {
		return "", nil
	}
	amount, err := Amount(tres, text)
	if err != nil {
		return "", err
	}
	if !inMegabytes(tres) || amount == 0 {
		return strconv.FormatUint(amount, 10), nil
	}
	suffixes := strings.TrimPrefix(units, "K")
	for amount%1024 == 0 && len(suffixes) > 1 {
		amount /= 1024
		suffixes = suffixes[1:]
	}
	return strconv.FormatUint(amount, 10) + suffixes[:1], nil
}
