package nodeconf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Resource is one item of a node's Gres value, such as gpu:tesla:2.
type Resource struct {
	Name, Type string
	// Count may end in K, M, G, T or P.
	Count string
}

const (
	gresCount   = `[0-9]{1,15}[KMGTPkmgtp]?`
	maxGresRows = 1024
)

var (
	gresName     = keyrules.Matching(`^[A-Za-z][\w-]{0,63}$`, "must be a plain name, such as gpu")
	gresType     = keyrules.Matching(`^\w[\w.+-]{0,127}$`, "must be a plain name, such as a100")
	countPattern = regexp.MustCompile(`^` + gresCount + `$`)
)

// ParseGres reads a node's Gres value.
func ParseGres(value string) ([]Resource, error) {
	if value == "" {
		return nil, nil
	}
	var resources []Resource
	for item := range strings.SplitSeq(value, ",") {
		parts := strings.Split(item, ":")
		resource := Resource{Name: parts[0], Count: "1"}
		parts = slices.DeleteFunc(parts[1:], func(part string) bool { return part == "no_consume" })
		if last := len(parts) - 1; last >= 0 && countPattern.MatchString(parts[last]) {
			resource.Count = parts[last]
			parts = parts[:last]
		}
		resource.Type = strings.Join(parts, ":")
		if gresName(resource.Name) != "" || len(parts) > 0 && gresType(resource.Type) != "" {
			return nil, fmt.Errorf("has %s, which is not name[:type][:no_consume]:count", scalar.Quote(item))
		}
		if err := resource.fits(resources); err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, nil
}

// fits refuses the combinations on which slurmd exits.
func (r Resource) fits(earlier []Resource) error {
	if len(earlier) >= maxGresRows {
		return fmt.Errorf("is over the limit of %d resources", maxGresRows)
	}
	if lower := strings.ToLower(r.Name); lower != r.Name && (lower == "gpu" || sharesGPU(lower)) {
		return fmt.Errorf("must spell %s in lower case", lower)
	}
	for _, other := range earlier {
		switch {
		case other.Name != r.Name:
		case other.Type == r.Type:
			return fmt.Errorf("names %s twice", r.Name)
		case other.Type == "" || r.Type == "":
			return fmt.Errorf("names %s both with and without a type", r.Name)
		}
	}
	return nil
}

func sharesGPU(name string) bool { return name == "mps" || name == "shard" }

func gresRule(value string) string {
	if _, err := ParseGres(value); err != nil {
		return err.Error()
	}
	return ""
}

// GresPolicy says what a line of gres.conf may hold. Every slurmd parses
// the whole of gres.conf and exits on a fault, so only known keys are let in.
var GresPolicy = keyrules.Policy{
	Kind:    slurmconf.Gres,
	Refused: map[string]string{"NodeName": keyrules.Owned},
	Rules: map[string]keyrules.Rule{
		"Name":          gresName,
		"Type":          gresType,
		"Count":         keyrules.Matching(countPattern.String(), "must be a number, such as 2 or 4G"),
		"AutoDetect":    keyrules.OneOf("nvml", "nvidia", "rsmi", "oneapi", "nrt", "off"),
		"File":          keyrules.AbsolutePath,
		"MultipleFiles": keyrules.AbsolutePath,
		"Cores":         keyrules.Matching(`^\[?\d{1,5}(-\d{1,5})?(,\d{1,5}(-\d{1,5})?)*\]?$`, "must be core numbers, such as 0-31"),
		"Links":         keyrules.Matching(`^-?\d+(,-?\d+)*$`, "must be numbers parted by commas"),
		"Flags": keyrules.Matching(`(?i)^((CountOnly|explicit|one_sharing|all_sharing|(nvidia|amd|intel|no)_gpu_env|opencl_env)(,|$))+$`,
			"must be flags that gres.conf knows, such as CountOnly"),
	},
}

// CheckGres checks a node's lines of gres.conf and returns them in canonical form.
func CheckGres(lines []string) ([]string, error) {
	if len(lines) > maxGresRows {
		return nil, fmt.Errorf("gres.conf: over the limit of %d lines for one node", maxGresRows)
	}
	var canonical []string
	for _, line := range lines {
		checked, err := checkGresLine(line)
		if err != nil {
			return nil, fmt.Errorf("gres.conf %s: %w", scalar.Quote(line), err)
		}
		canonical = append(canonical, checked)
	}
	return canonical, nil
}

func checkGresLine(line string) (string, error) {
	if strings.ContainsAny(line, "\r\n") {
		return "", errors.New("it must be one line")
	}
	params, err := GresPolicy.Flat(line)
	if err != nil {
		return "", err
	}
	if err := checkGresRecord(params, slurmconf.Param{}); err != nil {
		return "", err
	}
	return params.Line()
}

// checkGresRecord blames a fault of the whole record on the line of its first key.
func checkGresRecord(params slurmconf.Params, first slurmconf.Param) error {
	if param, found := GresPolicy.FirstUnknown(params); found {
		return param.Errorf("is not a known key")
	}
	if params.Get("Name") == "" && (len(params) != 1 || !params[0].Is("AutoDetect")) {
		return &slurmconf.Error{Line: first.Line, Reason: "it needs a Name, or AutoDetect alone"}
	}
	return nil
}

// amount returns Count as a number. Each suffix is 1024 times the one before.
func (r Resource) amount() uint64 {
	digits := strings.TrimRight(r.Count, "KMGTPkmgtp")
	n, _ := strconv.ParseUint(digits, 10, 64)
	suffix := strings.ToUpper(r.Count[len(digits):])
	if suffix == "" {
		return n
	}
	return n << (10 * (strings.Index("KMGTP", suffix) + 1))
}

// total sums the resources of a name. An empty kind stands for every type.
func total(resources []Resource, name, kind string) (sum uint64) {
	for _, r := range resources {
		if r.Name == name && (kind == "" || r.Type == kind) {
			sum += r.amount()
		}
	}
	return sum
}
