package contract

import (
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
)

const (
	address  = `\d+\.\d+\.\d+\.\d+`
	secretID = `[0-9a-z]{20}`
	uuid     = `[0-9a-f-]{36}`
)

func (s *suite) unitTools() {
	printed := s.script(giver,
		tool("resource-get blob").matches(`^/.*/blob\.txt$`),
		tool("resource-get other").fails(1, `not found`),
		tool("resource-get spare").fails(1, `not found`),
		query("config-get").prints(`{"coalesce":false,"password":"second","port":8081,"requeue":"0s"}`),
		query("config-get --all").matches(`"unset":null`),
		query("config-get port").prints(`8081`),
		query("config-get other").prints(`null`),
		query("is-leader").prints(`true`),
		tool("is-leader").prints(`True`),
		tool("is-leader --other").fails(2, `provided but not defined: --other`),
		query("credential-get").fails(1, `permission denied`),
		tool("juju-log -l WARNING --", "-a warning"),
		tool("status-set -- blocked", "-for now"),
		query("status-get --include-data").prints(`{"message":"-for now","status":"blocked","status-data":{}}`),
		tool("status-get").prints(`blocked`),
		tool("status-set error no").fails(2, `invalid status "error"`),
		tool("status-set -- active -ready"),
		tool("status-set --application waiting all"),
		query("status-get --application --include-data").matches(`^{"application-status":{"message":"all","status":"waiting",.*"units":{"giver/0":{`),
		tool("application-version-set -- 1.3"),
		query("goal-state").matches(`^{"units":{"giver/0":{"status":"active","since":"[^"]+"},"giver/1":{[^}]+}},`+
			`"relations":{"give":{"taker":{"status":"joined","since":"[^"]+"},"taker/0":{"status":"active",[^}]+}}}}$`),
	)
	assert.Equal(s.t, Blob, s.ReadFile(printed[0]))
	assert.Equal(s.t, "1.3", s.Unit(giver).Version)
	s.Eventually("the warning is in the log", func() error {
		return expect(strings.Contains(s.Log(), "-a warning"), "it has %s", s.Log())
	})
	s.script(follower,
		query("is-leader").prints(`false`),
		tool("status-set --application active").fails(1, `not the leader`),
		query("status-get --application").fails(1, `not the leader`),
	)
}

func (s *suite) stateTools() {
	s.script(follower,
		tool("state-set --file - c=3").given(`{"a":"1","b":"x: y\nz"}`),
		tool("state-delete c"),
		query("state-get").prints(`{"a":"1","again":"0","b":"x: y\nz"}`),
		tool("state-set --file -").given(`{"large":"`+strings.Repeat("x", 64<<10+1)+`"}`).fails(1, `max allowed value length`),
		tool("state-set", strings.Repeat("k", 257)+"=1").fails(1, `max allowed key length`),
	)
	s.script(follower,
		query("state-get b").prints(`"x: y\nz"`),
		query("state-get c").prints(`""`),
		query("state-get --strict c").fails(1, `not found`),
		tool("state-delete a"), tool("state-delete b"),
	)
}

func (s *suite) networkTools() {
	s.script(follower,
		query("unit-get private-address").matches(`^"`+address+`"$`),
		query("unit-get public-address").matches(`^"`+address+`"$`),
		query("unit-get other").fails(2, `unknown setting`),
		query("network-get give").matches(`^{"bind-addresses":\[{"mac-address":.*"value":"`+address+`".*`+
			`"egress-subnets":\["`+address+`/32"\],"ingress-addresses":\["`+address+`"`),
		query("network-get give --ingress-address").matches(`^"`+address+`"$`),
		query("network-get give -r give:99").fails(2, `relation not found`),
		query("network-get other").fails(1, `binding "other"`),
		tool("open-port 7000-7010/udp"),
		tool("open-port 7000/tcp"),
		tool("open-port 7005/udp").fails(1, `conflicts`),
		tool("open-port 8081/tcp").fails(1, `conflicts`),
		tool("open-port 70000/tcp").fails(2, `between 0 and 65535`),
	)
	s.script(follower,
		query("opened-ports").prints(`["7000/tcp","7000-7010/udp"]`),
		tool("close-port 7000-7010/udp"),
		query("opened-ports --endpoints").prints(`["7000/tcp (*)"]`),
	)
	s.Eventually("one port is left", func() error {
		ports := s.Unit(follower).Ports
		return expect(slices.Equal(ports, []string{"7000/tcp"}), "it has %v", ports)
	})
}

// relationID returns the id of the one relation of an endpoint.
func (s *suite) relationID(unit, endpoint string) string {
	return s.script(unit, tool("relation-ids", endpoint).matches(`^`+endpoint+`:\d+$`))[0]
}

func (s *suite) relationTools() {
	give := s.relationID(giver, "give")
	peers := s.relationID(giver, "peers")
	take := s.relationID(taker, "take")
	s.script(giver,
		query("relation-ids give").prints(`["`+give+`"]`),
		query("relation-ids take").prints(`[]`),
		query("relation-list -r", give).prints(`["taker/0"]`),
		query("relation-list --app -r", give).prints(`"taker"`),
		query("relation-list --app -r", peers).prints(`"giver"`),
		query("relation-list").fails(2, `no relation id specified`),
		query("relation-list -r give:99").fails(2, `relation not found`),
		query("relation-model-get -r", give).matches(`^{"uuid":"`+uuid+`"}$`),
		query("relation-get -r", give, "-", taker).matches(`^{"address":"`+address+`",.*"ingress-address":`),
		query("relation-get -r", give, "other", taker).prints(`null`),
		query("relation-get -r", give, "-", "taker/9").fails(1, `not found`),
		query("relation-get --app -r", give, "-", "taker").prints(`{}`),
		tool("relation-set --file - -r", give).given(`{"kept":"a\nb","dropped":"1"}`),
		tool("relation-set dropped= -r", give),
		query("relation-get -r", give, "kept", giver).prints(`"a\nb"`),
		tool("relation-set --app shared=1 -r", give),
		tool("relation-set --app shared=2 -r", peers),
	)
	ownSide := query("relation-get --app -r", give, "shared", "giver").prints(`"1"`)
	if s.Major() == 3 {
		ownSide = ownSide.fails(1, `permission denied`)
	}
	s.script(follower,
		query("relation-get --app -r", peers, "shared", "giver").prints(`"2"`),
		ownSide,
		tool("relation-set --app shared=3 -r", give).fails(1, `cannot write relation settings`),
	)
	// A member's databag is cached until its hook has come, so this write needs something to wait for.
	s.publish("after the tools")
	s.script(taker,
		query("relation-get -r", take, "kept", giver).prints(`"a\nb"`),
		query("relation-get -r", take, "dropped", giver).prints(`null`),
		query("relation-get --app -r", take, "shared", "giver").prints(`"1"`),
	)
}

func (s *suite) secretTools() {
	const file = "/run/probe-secret.json"
	denied := map[int]string{3: "permission denied", 4: "is not allowed to read this secret"}[s.Major()]
	give := s.relationID(giver, "give")
	s.WriteFile(file, `{"word":"one"}`)
	uri := s.script(giver,
		tool("secret-add --label raw --description Raw --rotate daily --file", file).matches(`^secret:(//`+uuid+`/)?`+secretID+`$`),
		query("secret-get --label raw").prints(`{"word":"one"}`),
		tool("secret-add k=1").fails(2, `key "k" not valid`),
		tool("secret-add --file -").given(`{"word":"one"}`).fails(2, `no such file`),
	)[0]
	id := regexp.MustCompile(secretID + `$`).FindString(uri)
	s.script(taker, query("secret-get", uri).fails(1, denied))
	s.script(follower,
		query("secret-get --label raw").prints(`{"word":"one"}`),
		query("secret-info-get --label raw").fails(1, `not found`),
		tool("secret-add word=one").fails(1, `not the leader`),
		tool("secret-add --owner unit --label mine word=own").matches(`^secret:`),
	)
	s.script(giver,
		query("secret-ids").matches(`"(secret:)?`+id+`"`),
		query("secret-info-get --label raw").matches(`^{"`+id+`":{"revision":1,"label":"raw","owner":"application","description":"Raw","rotation":"daily"`),
		query("secret-info-get --label mine").fails(1, `not found`),
		query("secret-get --label other").fails(1, `not found`),
		tool("secret-grant", uri, "-r", give),
	)
	s.script(taker, query("secret-get", uri).prints(`{"word":"one"}`))
	s.script(giver,
		query("secret-info-get", uri).matches(`"access":\[{"target":"application-taker","scope":"relation-(giver.give#taker.take|taker.take#giver.give)","role":"view"}\]`),
		tool("secret-set", uri, "word=two"),
	)
	s.script(taker,
		query("secret-get", uri).prints(`{"word":"one"}`),
		query("secret-get --peek", uri).prints(`{"word":"two"}`),
		query("secret-get --refresh", uri).prints(`{"word":"two"}`),
		query("secret-get", uri, "word").prints(`"two"`),
	)
	s.script(giver, tool("secret-revoke", uri, "-r", give))
	s.script(taker, query("secret-get", uri).fails(1, denied))
	s.script(giver, tool("secret-remove", uri))
	s.Eventually("the secret has gone", func() error {
		// Juju 4 fails a listing that meets the deletion.
		out := s.try(giver, query("secret-ids"))
		return expect(out.ExitCode == 0 && !strings.Contains(string(out.Stdout), id), "secret-ids says %s%s", out.Stdout, out.Stderr)
	})
	s.script(giver, query("secret-get", uri).fails(1, `not found`))
	s.script(follower, query("secret-info-get --label mine").matches(`"owner":"unit"`))
}

func (s *suite) actionTools() {
	s.script(taker,
		query("action-get").fails(1, `not running an action`),
		tool("action-set a=1").fails(1, `not running an action`),
	)
	steps := []step{
		query("action-get").prints(`{"count":3,"opts":{"size":5},"word":"yes"}`),
		query("action-get word").prints(`"yes"`),
		tool("action-log --", "-working"),
		tool("action-set a.b=1", "c=x=y z"),
		tool("action-set Upper=1").fails(2, `lowercase`),
		tool("action-set stdout=1").fails(2, `reserved`),
		tool("juju-reboot").fails(1, `not supported when running an action`),
		tool("state-set committed=yes"),
		tool("action-fail --", "-failing"),
	}
	s.leave(steps)
	result := s.RunAction(taker, "script", map[string]any{"word": "yes"})
	s.collect(steps)
	assert.Equal(s.t, ActionResult{Failed: true, Message: "-failing", Results: map[string]string{"a.b": "1", "c": "x=y z"}, Log: []string{"-working"}}, result)
	s.script(taker, query("state-get committed").prints(`"yes"`))
	assert.Contains(s.t, s.RunAction(taker, "script", map[string]any{"word": "NO"}).Message, "does not match pattern")
}

func (s *suite) storageTools() {
	s.script(taker,
		query("storage-list").prints(`[]`),
		query("storage-get -s data/9").fails(2, `not found`),
		tool("storage-add data=1"),
	)
	attached := s.awaitPass(taker, "has storage", func(p pass) bool { return p.Hook == "hooks/data-storage-attached" }).Storage
	if !assert.Len(s.t, attached, 1) {
		return
	}
	assert.Equal(s.t, "filesystem", attached[0].Kind)
	s.script(taker,
		query("storage-list data").prints(`["`+attached[0].ID+`"]`),
		query("storage-get -s", attached[0].ID, "location").prints(`"`+attached[0].Location+`"`),
	)
}
