package lnd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/lightningnetwork/lnd/channeldb"
	"github.com/lightningnetwork/lnd/invoices"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/souk-market/souk/pod/lightning"
)

// facts maps lnd's own errors to what they prove. They are matched by text
// because lnd sends most of them without a status code.
var facts = []struct{ said, means error }{
	{invoices.ErrInvoiceNotFound, lightning.ErrNotFound},
	{invoices.ErrNoInvoicesCreated, lightning.ErrNotFound},
	{invoices.ErrDuplicateInvoice, lightning.ErrHashInUse},
	{invoices.ErrInvoiceAlreadySettled, lightning.ErrAlreadySettled},
	{invoices.ErrInvoiceAlreadyCanceled, lightning.ErrCancelled},
	{channeldb.ErrPaymentNotInitiated, lightning.ErrNotFound},
	{channeldb.ErrPaymentExists, lightning.ErrHashInUse},
	{channeldb.ErrPaymentInFlight, lightning.ErrHashInUse},
	{channeldb.ErrAlreadyPaid, lightning.ErrHashInUse},
}

const (
	notGRPC       = "does not speak gRPC there; give its rpclisten port (usually 10009), not its REST or peer port"
	lacksServices = "was built without invoicesrpc or routerrpc; install an official release, or build it with those tags"
	starting      = "is still starting; wait for it"
	foreignKey    = "does not know this macaroon; it was revoked or comes from another node, so use a current one"
)

// diagnoses finish the sentence "lnd at ADDRESS …". The first symptom found in an error wins.
var diagnoses = []struct{ symptom, diagnosis string }{
	{"certificate signed by unknown authority", "shows another certificate than the one given; use its current tls.cert"},
	{"certificate has expired", "has an expired certificate; restart it to get a new tls.cert, and use that"},
	{"x509: certificate is valid for", "has a certificate that does not name this address; add it with tlsextraip or tlsextradomain, and use the new tls.cert"},
	{"unexpected HTTP status code", notGRPC},
	{"server preface", notGRPC},
	{"ALPN", notGRPC},
	{"no application protocol", notGRPC},
	{"does not look like a TLS handshake", notGRPC},
	{"wallet locked", "has a locked wallet; run `lncli unlock`"},
	{"wallet not created", "has no wallet; run `lncli create`"},
	{"waiting to start", starting},
	{"in the process of starting", starting},
	{"unknown service", lacksServices},
	{"must be an existing URI", lacksServices},
	{"signature mismatch", foreignKey},
	{"root key with id", foreignKey},
	{"macaroon has expired", "refuses the macaroon as expired; use a new one"},
	{"unable to find a path", "knows no route to that node; a node with only unannounced channels is reached through its invoices alone"},
}

// explain turns an error from a call into a fact, or says what went wrong.
func (n *Node) explain(ctx context.Context, action string, err error) error {
	reply := status.Convert(err)
	if code := reply.Code(); code == codes.Unknown || code == codes.NotFound || code == codes.AlreadyExists {
		for _, fact := range facts {
			if strings.HasSuffix(reply.Message(), fact.said.Error()) {
				return fact.means
			}
		}
	}
	if code := reply.Code(); code != codes.Canceled && code != codes.DeadlineExceeded {
		n.unbroken.suspectRestart() // a proxy may keep the connection up while lnd restarts
	}
	// lnd shares the deadline, and may notice it before the context does.
	if deadline, set := ctx.Deadline(); set && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: no answer from lnd at %s: %w", action, n.address, ctx.Err())
	}
	return fmt.Errorf("%s: lnd at %s %s (%s)", action, n.address, diagnose(err), reply.Message())
}

func diagnose(err error) string {
	reply := status.Convert(err)
	for _, known := range diagnoses {
		if strings.Contains(reply.Message(), known.symptom) {
			return known.diagnosis
		}
	}
	switch {
	case reply.Message() == "permission denied":
		return "does not allow that with this macaroon; make one with `" + BakeCommand() + "`"
	case reply.Code() == codes.Unavailable:
		return "cannot be reached; check that it runs and that rpclisten has this address"
	case errors.Is(err, io.EOF):
		return "stopped before it answered"
	default:
		return "failed"
	}
}
