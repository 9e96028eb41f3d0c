package logins

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

const (
	// accountStack decides who gets in.
	accountStack = "muster-account"
	// sessionStack is common-session without pam_systemd, which would take the session out of its job again.
	sessionStack = "muster-session"

	header = "# Written by Muster; changes are lost. Use `juju config`.\n"
	// accountLine comes before the site's own lines, one of which may end the stack early.
	accountLine = "account substack " + accountStack + "\n"

	mostGroups = 64
)

var (
	groupName     = regexp.MustCompile(`^\w[\w.@-]{0,127}$`)
	comment       = regexp.MustCompile(`#.*`)
	systemdModule = regexp.MustCompile(`(?m)\bpam_systemd\.so.*$`)
	commonSession = regexp.MustCompile(`(?m)^@include[ \t]+common-session[ \t]*$`)
)

// ParseGroups reads the ssh-admin-groups option.
func ParseGroups(text string) ([]string, error) {
	isSeparator := func(r rune) bool { return r == ',' || typed.IsSpace(r) }
	groups := strings.FieldsFunc(comment.ReplaceAllString(text, ""), isSeparator)
	if len(groups) > mostGroups {
		return nil, fmt.Errorf("ssh-admin-groups: the list is over the limit of %d groups", mostGroups)
	}
	for _, group := range groups {
		if !groupName.MatchString(group) {
			return nil, fmt.Errorf("ssh-admin-groups: %.40q must be letters, digits and _.@-", group)
		}
	}
	return groups, nil
}

// accountRules lets in root, Juju's user and the groups' members without asking Slurm, so that they get in while slurmd is down.
func accountRules(node string, adminGroups []string) string {
	const admit = "account [success=done default=ignore] pam_succeed_if.so quiet "
	rules := header + admit + "uid eq 0\n" + admit + "user = ubuntu\n"
	for _, group := range adminGroups {
		rules += admit + "user ingroup " + group + "\n"
	}
	return rules + "account required pam_slurm_adopt.so nodename=" + node + "\n"
}

// sessionRules replaces pam_systemd and keeps its line, since other rules may jump over a number of lines.
func sessionRules(common string) string {
	return header + systemdModule.ReplaceAllString(common, "pam_permit.so")
}

// withStacks returns sshd's PAM settings with Muster's two stacks in them.
func withStacks(sshd string) string {
	return accountLine + commonSession.ReplaceAllString(withoutStacks(sshd), "@include "+sessionStack)
}

// withoutStacks undoes [withStacks].
func withoutStacks(sshd string) string {
	return strings.NewReplacer(accountLine, "", "@include "+sessionStack, "@include common-session").Replace(sshd)
}
