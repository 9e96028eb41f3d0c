package health

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/typed"
)

const (
	defaultDrainLimit = "100%"
	mostCommandBytes  = 16 << 10
)

// ParseDrainLimit checks the health-drain-limit option, and returns the text to publish.
func ParseDrainLimit(text string) (string, error) {
	text = cmp.Or(typed.Trim(text), defaultDrainLimit)
	_, err := scalar.Limit("health-drain-limit", text)
	return text, err
}

// ParseCommand splits the health-check-command option into a program and its arguments.
func ParseCommand(text string) ([]string, error) {
	if len(text) > mostCommandBytes {
		return nil, fmt.Errorf("health-check-command: the text is over the limit of %d KiB; put it in a script", mostCommandBytes>>10)
	}
	text = strings.ReplaceAll(typed.Trim(text), "\r\n", "\n")
	text = strings.TrimSpace(quotedOrComment.ReplaceAllString(text, "${1}"))
	words, err := shellquote.Split(text)
	if err != nil {
		return nil, fmt.Errorf("health-check-command: %s", strings.ToLower(err.Error()))
	}
	unquoted := quotedOrComment.ReplaceAllString(text, "")
	if at := strings.IndexAny(unquoted, "|&;<>\n"); at >= 0 {
		return nil, fmt.Errorf("health-check-command: %q needs a shell, and none runs the command; write sh -c '...'", unquoted[at:at+1])
	}
	return words, nil
}

// quotedOrComment matches what a shell takes literally, in its first group, or else a comment.
var quotedOrComment = regexp.MustCompile(`(?s)('[^']*'|"(?:[^"\\]|\\.)*"|\\.)|(?:^|\s)#[^\n]*`)

// ParseMetadata reads the node-metadata option. Every name gets a prefix, so that sourcing the file can never set PATH or the like.
func ParseMetadata(text string) (Metadata, error) {
	pairs, err := nodeconf.Metadata(text)
	if err != nil {
		return nil, err
	}
	var variables Metadata
	keys := map[string]string{}
	for _, pair := range pairs {
		name := "MUSTER_META_" + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(pair.Key))
		if other, taken := keys[name]; taken {
			return nil, fmt.Errorf("node-metadata: %w", pair.Errorf("and %s would both be %s; rename one", other, name))
		}
		keys[name] = pair.Key
		variables = append(variables, Variable{Name: name, Value: pair.Value})
	}
	return variables, nil
}
