package labtest

import (
	"fmt"
	"strings"
)

// WaitBlocked waits until a unit's application is blocked, and the unit waits, both with a message that contains text.
func (m *Model) WaitBlocked(name, text string) {
	m.t.Helper()
	application, _, _ := strings.Cut(name, "/")
	m.WaitUnit(name, "waiting", text)
	m.WaitStatus(fmt.Sprintf("%s is blocked", application), func(status Status) error {
		shown := status.Applications[application].Status
		return Expect(shown.Status == "blocked" && strings.Contains(shown.Info, text), "it is %s: %s", shown.Status, shown.Info)
	})
}
