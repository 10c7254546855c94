package command_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
	"sluice/resp/command"
)

// connectionScript has commands whose replies are the same, byte for byte, as Redis's. An underscore
// stands for a space within a word.
const connectionScript = `
PING; PING a; PING a b; ECHO a; ECHO; SELECT 16; SELECT -1; SELECT x; SELECT 15; SELECT 0
HELLO 4; HELLO x; HELLO 3 foo; HELLO 3 AUTH a; HELLO 2 AUTH a b; HELLO 2 SETNAME a_b
AUTH x; AUTH default x; AUTH other x; AUTH a b c; AUTH
CLIENT; CLIENT GETNAME; CLIENT SETNAME a_b; CLIENT SETNAME ann; CLIENT GETNAME; CLIENT SETNAME a b
CLIENT SETINFO foo b; CLIENT SETINFO lib-name a_b; CLIENT SETINFO LIB-VER 1; CLIENT NO-EVICT x; CLIENT NO-EVICT on; CLIENT NO-TOUCH off
CLIENT KILL 127.0.0.1:0; CLIENT KILL ID 0; CLIENT KILL ID x; CLIENT KILL ID 99999; CLIENT KILL TYPE foo; CLIENT KILL TYPE master
CLIENT KILL a b; CLIENT KILL ID 5 TYPE; CLIENT KILL USER foo; CLIENT KILL MAXAGE x; CLIENT KILL MAXAGE 0; CLIENT KILL MAXAGE 9999; CLIENT KILL SKIPME x
CLIENT LIST ID x; CLIENT LIST foo; CLIENT LIST ID 99999; CLIENT LIST TYPE pubsub
CLIENT TRACKING foo; CLIENT TRACKINGINFO; CLIENT TRACKING ON OPTIN; CLIENT TRACKINGINFO; CLIENT GETREDIR; CLIENT TRACKING OFF; CLIENT GETREDIR
ROLE; INFO cluster; INFO nothing; INFO keyspace; CONFIG GET; CONFIG GET save; CONFIG GET appendon?y appendon*; CONFIG GET nothing
COMMAND INFO nothing; COMMAND DOCS nothing; COMMAND GETKEYS PING; COMMAND GETKEYS foo; COMMAND GETKEYS WATCH; COMMAND GETKEYS WATCH a b
COMMAND LIST FILTERBY PATTERN ech*; COMMAND LIST x
CLUSTER; CLUSTER INFO; CLUSTER SLOTS; CLUSTER SHARDS; CLUSTER KEYSLOT a; READONLY; READWRITE; ASKING
WAIT 0 0; WAIT x 0; WAIT 0 -1; WAITAOF 0 0 0; WAITAOF 1 0 0
UNSUBSCRIBE; PUNSUBSCRIBE a; PUBLISH a b; PUBSUB NUMSUB; SUBSCRIBE a; SUBSCRIBE a; PSUBSCRIBE a*; PING; PING a; ECHO a; CLIENT GETNAME
PUBSUB CHANNELS; PUBSUB CHANNELS b*; PUBSUB NUMSUB a b; PUBSUB NUMPAT; UNSUBSCRIBE b; UNSUBSCRIBE; UNSUBSCRIBE; PUNSUBSCRIBE; PING
MULTI; PING; ECHO a; SELECT 1; EXEC; SUBSCRIBE a; RESET; CLIENT GETNAME; PUBSUB NUMSUB a; MULTI; RESET; EXEC; QUIT`

func TestConnectionCommandsReplyAsRedisDoes(t *testing.T) {
	reference, addr := testbed.StartRedis(t, testbed.Redis88), inprocess.Start(t, inprocess.Options{})
	for _, protocol := range []string{"2", "3"} {
		theirs, ours := reference.Dial(), testbed.Dial(t, addr)
		want, got := theirs.Must("HELLO", protocol), ours.Must("HELLO", protocol)
		want.Items[7], want.Items[13] = got.Items[7], got.Items[13] // the id, and modules
		if got.Kind != want.Kind || got.String() != want.String() {
			t.Errorf("HELLO: got %s, want %s", got, want)
		}
		for line := range strings.FieldsFuncSeq(connectionScript, func(r rune) bool { return r == ';' || r == '\n' }) {
			args := strings.Fields(line)
			for i := range args {
				args[i] = strings.ReplaceAll(args[i], "_", " ")
			}
			if got, want := ours.Do(args...).Raw, theirs.Do(args...).Raw; !bytes.Equal(got, want) {
				t.Errorf("RESP%s %s: got %q, want %q", protocol, line, got, want)
			}
		}
		expectClosed(t, ours)
	}
}

func TestRepliesCanBeTurnedOff(t *testing.T) {
	const script = "CLIENT REPLY SKIP\nINCR n\nINCR n\nCLIENT REPLY OFF\nINCR n\nCLIENT REPLY SKIP\nINCR n\nINCR n\nnothing\nCLIENT REPLY ON\n" +
		"CLIENT REPLY SKIP\nCLIENT REPLY SKIP\nINCR n\nINCR n\nCLIENT REPLY x\nCLIENT REPLY OFF\nRESET\nQUIT\n"
	exchange := func(c *testbed.Client) string {
		_, err := io.WriteString(c, script)
		testbed.Check(t, err)
		replies, err := io.ReadAll(c)
		testbed.Check(t, err)
		return string(replies)
	}
	want := exchange(testbed.StartRedis(t, testbed.Redis88).Dial())
	if got := exchange(testbed.Dial(t, inprocess.Start(t, inprocess.Options{}))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func expectClosed(t *testing.T, c *testbed.Client) {
	t.Helper()
	if reply, err := c.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("got %s and %v, want the connection closed", reply, err)
	}
}

func TestAPasswordGuardsEveryCommandAndIsNeverShown(t *testing.T) {
	const password = "open-sesame"
	addr := inprocess.Start(t, inprocess.Options{Password: password})
	c := testbed.Dial(t, addr)
	for specs := command.Specs(); len(specs) > 0; specs = append(specs[1:], specs[0].Subcommands...) {
		if spec := specs[0]; spec.Subcommands == nil && !strings.Contains(" auth hello quit reset exec ", " "+spec.Name+" ") {
			name := strings.Split(spec.Name, "|")
			c.Expect(strings.Join(name, " ")+strings.Repeat(" x", max(spec.Arity, -spec.Arity)-len(name)), "-NOAUTH...")
		}
	}
	c.Expect("EXEC", "-EXECABORT Transaction discarded because of: NOAUTH...")
	c.Expect("HELLO 3", "-NOAUTH...")
	c.Expect("AUTH open", "-WRONGPASS...")
	c.Expect("AUTH other "+password, "-WRONGPASS...")
	c.Expect("HELLO 3 AUTH default open", "-WRONGPASS...")
	c.Expect("PING", "-NOAUTH...")
	large := strings.Repeat("x", 1<<20)
	if replies := c.Pipeline([]string{"AUTH", password}, []string{"ECHO", large}); replies[1].Text != large {
		t.Errorf("a large command behind AUTH got %.80s", replies[1])
	}
	c.Expect("AUTH open", "-WRONGPASS...")
	for _, line := range []string{"INFO everything", "CONFIG GET *", "CLIENT LIST", "HELLO", "SENTINEL MASTERS"} {
		if reply := c.Must(strings.Fields(line)...); bytes.Contains(reply.Raw, []byte(password)) {
			t.Errorf("%s shows the password", line)
		}
	}
	c.Expect("RESET", "RESET")
	c.Expect("PING", "-NOAUTH...")
	c.Expect("HELLO 3 AUTH default "+password+" SETNAME ann", "[server redis...")
	c.Expect("CLIENT GETNAME", "ann")
}

func TestClientsAreListedAndKilled(t *testing.T) {
	addr := inprocess.Start(t, inprocess.Options{})
	admin, listener, other := testbed.Dial(t, addr), testbed.Dial(t, addr), testbed.Dial(t, addr)
	listener.Must("CLIENT", "SETNAME", "ann")
	listener.Must("SELECT", "3")
	listener.Must("SUBSCRIBE", "a")
	other.Must("PING")
	listed := admin.Must("CLIENT", "LIST", "TYPE", "pubsub").Text
	for _, field := range []string{"name=ann ", "db=3 ", " sub=1 ", "flags=P ", fmt.Sprintf(" addr=%s ", listener.LocalAddr())} {
		if !strings.Contains(listed, field) || strings.Count(listed, "\n") != 1 {
			t.Errorf("want one line with %q, got %q", field, listed)
		}
	}
	admin.Expect("CLIENT KILL TYPE normal", "1")
	expectClosed(t, other)
	admin.Expect("CLIENT KILL "+listener.LocalAddr().String(), "OK")
	expectClosed(t, listener)
	admin.Expect("CLIENT SETNAME "+strings.Repeat("x", 1025), "-ERR Client names cannot be longer...")
	admin.Expect("CLIENT TRACKING ON", "-ERR sluice sends no invalidations...")
	admin.Expect("CLIENT CACHING YES", "-ERR sluice sends no invalidations...")
	admin.Expect("CLIENT KILL SKIPME no ID "+admin.Must("CLIENT", "ID").String(), "1")
	expectClosed(t, admin)
}

func TestGoRedisUnderstandsTheReplies(t *testing.T) {
	addr := inprocess.Start(t, inprocess.Options{Password: "secret"})
	for _, protocol := range []int{2, 3} {
		client := redis.NewClient(&redis.Options{Addr: addr, Password: "secret", DB: 2, ClientName: "ann", Protocol: protocol})
		defer func() { testbed.Check(t, client.Close()) }()
		testbed.Check(t, client.Do(t.Context(), "CL.THROTTLE", "k", 5, 1, 60).Err())
		testbed.Check(t, client.Time(t.Context()).Err())

		self, err := client.ClientInfo(t.Context()).Result()
		testbed.Check(t, err)
		if self.Name != "ann" || self.DB != 2 || self.Resp != protocol || !strings.HasPrefix(self.LibName, "go-redis") {
			t.Errorf("CLIENT INFO: got %+v", self)
		}
		info, err := client.InfoMap(t.Context()).Result()
		testbed.Check(t, err)
		if info["Replication"]["role"] != "master" || info["Keyspace"]["db2"] != "keys=1,expires=1,avg_ttl=0" {
			t.Errorf("INFO: got %v", info)
		}
		commands, err := client.Command(t.Context()).Result()
		testbed.Check(t, err)
		if got := commands["cl.throttle"]; len(commands) < len(command.Specs()) || got.FirstKeyPos != 1 || got.ReadOnly {
			t.Errorf("COMMAND: got %d commands, and %+v", len(commands), got)
		}
	}
}

func TestRedisToolsWorkAtTheirDefaults(t *testing.T) {
	port := testbed.Port(inprocess.Start(t, inprocess.Options{}))
	for _, run := range []struct{ tool, args, want string }{
		{"redis-cli", "CL.THROTTLE k 5 1 60", "0\n6\n5\n-1\n60\n"},
		{"redis-cli", "-3 INFO server", "server_name:sluice"},
		{"redis-benchmark", "-q -n 500 -t ping", "PING_MBULK: "},
		{"redis-benchmark", "-q -n 500 -r 100 -P 4 CL.THROTTLE k:__rand_int__ 5 1 60", "requests per second"},
	} {
		output, code := testbed.Exec(t, testbed.Redis88.Tool(t, run.tool), strings.Fields("-p "+port+" "+run.args)...)
		if code != 0 || !strings.Contains(output, run.want) || strings.Contains(output, "WARNING") {
			t.Errorf("%s %s: exit code %d, output %q", run.tool, run.args, code, output)
		}
	}
}
