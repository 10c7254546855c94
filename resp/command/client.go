package command

import (
	"fmt"
	"slices"
	"strings"

	"sluice/resp/server"
)

const (
	maxLabelBytes = 1024 // of a client's name, or its library's
	clientNames   = "Client names"
	errNoTracking = "ERR sluice sends no invalidations, so client-side caching is not supported"
)

func init() {
	register("connection", container("client", "Describes and ends this node's connections.", Local|NoScript,
		&Spec{Name: "id", Arity: 2, Run: clientID, Summary: "Replies with the connection's number."},
		&Spec{Name: "getname", Arity: 2, Run: clientGetName, Summary: "Replies with the connection's name."},
		&Spec{Name: "setname", Arity: 3, Run: clientSetName, Syntax: "name", Summary: "Names the connection."},
		&Spec{Name: "setinfo", Arity: 4, Run: clientSetInfo, Syntax: "<LIB-NAME name | LIB-VER version>", Summary: "Names the client's library."},
		&Spec{Name: "info", Arity: 2, Run: clientInfo, Summary: "Describes the connection."},
		&Spec{Name: "list", Arity: -2, Run: clientList, Syntax: "[TYPE type] [ID id [id ...]]", Summary: "Describes connections."},
		&Spec{
			Name: "kill", Arity: -3, Run: clientKill, Summary: "Ends connections.",
			Syntax: "[ID id] [TYPE type] [USER name] [ADDR address] [LADDR address] [SKIPME <YES | NO>] [MAXAGE seconds]",
		},
		&Spec{Name: "reply", Arity: 3, Flags: NoMulti, Run: clientReply, Syntax: "<ON | OFF | SKIP>", Summary: "Turns replies on or off."},
		&Spec{Name: "no-evict", Arity: 3, Run: clientSwitch, Syntax: "<ON | OFF>", Summary: "Has no effect."},
		&Spec{Name: "no-touch", Arity: 3, Run: clientSwitch, Syntax: "<ON | OFF>", Summary: "Has no effect, since keys are never evicted."},
		&Spec{Name: "tracking", Arity: -3, Run: clientTracking, Syntax: "<ON | OFF> [OPTIN]", Summary: "Accepts tracking that covers no key."},
		&Spec{Name: "trackinginfo", Arity: 2, Run: clientTrackingInfo, Summary: "Describes the connection's tracking."},
		&Spec{Name: "getredir", Arity: 2, Run: clientGetRedirect, Summary: "Replies 0 if tracking is on, else -1."},
		&Spec{Name: "caching", Arity: 3, Run: clientCaching, Syntax: "<YES | NO>", Summary: "Is refused, since no invalidations are sent."},
	))
}

func clientID(c *Context) { c.Out.Int(int64(c.Session.conn.ID())) }

func clientGetName(c *Context) {
	if name := c.Session.client.profile.name; name != "" {
		c.Out.BulkString(name)
	} else {
		c.Out.Null()
	}
}

// checkLabel returns an error reply's text unless the label can stand as one word of CLIENT LIST.
func checkLabel(what string, label []byte) string {
	if len(label) > maxLabelBytes {
		return fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes)
	}
	if slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }) {
		return "ERR " + what + " cannot contain spaces, newlines or special characters."
	}
	return ""
}

// setLabel stores the last argument in a field of the connection's profile.
func setLabel(c *Context, what string, field *string) {
	label := c.Args[len(c.Args)-1]
	if problem := checkLabel(what, label); problem != "" {
		c.Out.Error(problem)
		return
	}
	c.Session.client.update(func(*clientProfile) { *field = string(label) })
	c.Out.OK()
}

func clientSetName(c *Context) { setLabel(c, clientNames, &c.Session.client.profile.name) }

func clientSetInfo(c *Context) {
	switch option, profile := c.Args[2], &c.Session.client.profile; {
	case is(option, "lib-name"):
		setLabel(c, string(option), &profile.library)
	case is(option, "lib-ver"):
		setLabel(c, string(option), &profile.libraryVersion)
	default:
		c.Out.Error(fmt.Sprintf("ERR Unrecognized option '%s'", clip(option)))
	}
}

func clientReply(c *Context) {
	modes := map[string]server.ReplyMode{"on": server.SendReplies, "off": server.DropReplies, "skip": server.SkipNextReply}
	if mode, ok := modes[strings.ToLower(string(clip(c.Args[2])))]; ok {
		c.Session.conn.SetReplyMode(mode)
		c.Out.OK()
	} else {
		c.Out.Error(errSyntax)
	}
}

func clientSwitch(c *Context) {
	if is(c.Args[2], "on") || is(c.Args[2], "off") {
		c.Out.OK()
	} else {
		c.Out.Error(errSyntax)
	}
}

// clientTracking accepts OPTIN alone, under which no key is tracked until CLIENT CACHING.
func clientTracking(c *Context) {
	on := is(c.Args[2], "on")
	options := slices.DeleteFunc(slices.Clone(c.Args[3:]), func(word []byte) bool { return is(word, "noloop") })
	switch {
	case !on && !is(c.Args[2], "off"):
		c.Out.Error(errSyntax)
	case on && (len(options) != 1 || !is(options[0], "optin")):
		c.Out.Error(errNoTracking)
	default:
		c.Session.client.tracking = on
		c.Out.OK()
	}
}

func clientTrackingInfo(c *Context) {
	flags := []string{"off"}
	if c.Session.client.tracking {
		flags = []string{"on", "optin"}
	}
	c.Out.Map(3)
	c.Out.BulkString("flags")
	c.Out.Set(len(flags))
	writeFields(c.Out, flags...)
	c.Out.BulkString("redirect")
	clientGetRedirect(c)
	c.Out.BulkString("prefixes")
	c.Out.Array(0)
}

func clientGetRedirect(c *Context) {
	if c.Session.client.tracking {
		c.Out.Int(0)
	} else {
		c.Out.Int(-1)
	}
}

func clientCaching(c *Context) { c.Out.Error(errNoTracking) }
