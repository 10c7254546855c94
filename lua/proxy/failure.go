package proxy

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"sluice/resp"
)

var errNotSent = errors.New("its time ran out behind earlier calls")

// failure is an error reply.
type failure struct {
	text string
	// outage says that Redis could not serve the call, as opposed to the call being wrong.
	outage bool
}

// The codes with which a Redis says that it cannot serve now. It has then run nothing.
var outageCodes = []string{"LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "READONLY", "OOM", "MISCONF", "NOREPLICAS"}

func isOutage(fault string) bool { return slices.Contains(outageCodes, codeOf(fault)) }

func codeOf(fault string) string {
	code, _, _ := strings.Cut(fault, " ")
	return code
}

// errorText returns the text of an error reply, or nothing for any other.
func errorText(reply []byte) string {
	if len(reply) == 0 || reply[0] != '-' && reply[0] != '!' {
		return ""
	}
	element, _, _ := resp.ReadElement(reply)
	return string(element.Text)
}

// lost words the failure of a round trip. Only a call that surely never left gets a code that clients resend on.
func (e *Engine) lost(err error) failure {
	var refusal redis.Error
	var network *net.OpError
	switch {
	case errors.As(err, &refusal) && (redis.HasErrorPrefix(err, "DB index") || redis.HasErrorPrefix(err, "SELECT")):
		return failure{text: refusal.Error()}
	case refusal != nil, isRejection(err), errors.Is(err, errNotSent), errors.As(err, &network) && network.Op == "dial":
		return e.unreached(err)
	default:
		return e.outage("UNKNOWN Redis did not answer, so the command may or may not have run: " + err.Error())
	}
}

func (e *Engine) unreached(err error) failure {
	return e.outage("CLUSTERDOWN Redis cannot be reached, so the command was not run: " + err.Error())
}

// outage counts one call that Redis failed.
func (e *Engine) outage(text string) failure {
	e.errorCount.Add(1)
	e.checkSoon()
	return failure{text: text, outage: true}
}

// refused words an error with which the server at addr declined to run a call.
func (e *Engine) refused(fault, addr string) failure {
	switch code := codeOf(fault); {
	case code == "NOAUTH" || isRedirect(fault): // the client would take these for its own business
		return e.unreached(errors.New(fault))
	case code == "READONLY": // after a failover the same name leads to the new master
		e.retireLinks(func(l *link) bool { return l.addr == addr && l.olderThan(checkInterval) })
		return e.outage(fault)
	case isOutage(fault):
		return e.outage(fault)
	default:
		return failure{text: fault}
	}
}

// isRejection reports whether an error in connecting will last until the URL or Redis's settings are changed.
func isRejection(err error) bool {
	var untrusted *tls.CertificateVerificationError
	var notTLS tls.RecordHeaderError
	var network *net.OpError
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return !isOutage(refusal.Error()) && !redis.IsMaxClientsError(err)
	}
	return errors.As(err, new(mismatch)) || errors.As(err, &untrusted) || errors.As(err, &notTLS) ||
		errors.As(err, &network) && network.Op == "remote error" // a TLS alert
}
