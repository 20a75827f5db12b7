package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/souk-market/souk/pod"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lightning"
	"github.com/souk-market/souk/pod/lnd"
)

const nodeSecret = "lnd"

// ErrNotDeployed says that a pod has no Lightning node yet.
var ErrNotDeployed = errors.New("the pod has no Lightning node yet; connect one with `souk-pod deploy`")

// storedNode is the node's entry in the vault.
type storedNode struct {
	Version  int    `json:"version"`
	PubKey   string `json:"pubkey"`
	Address  string `json:"address"`
	Cert     []byte `json:"cert"`
	Macaroon []byte `json:"macaroon"`
}

// Deployment is what the owner supplies.
type Deployment struct {
	Credentials lnd.Credentials
	// Instructions replace the agent's, unless they are empty.
	Instructions string
	// Files are where the credentials were read from. Agents that are commands are kept out of them.
	Files []string
}

// UsualNode says where an lnd with default settings listens, and keeps its credentials.
func UsualNode() (address, certPath, macaroonPath string) {
	home, _ := os.UserHomeDir()
	folder := filepath.Join(home, ".lnd")
	if runtime.GOOS == "darwin" {
		folder = filepath.Join(home, "Library", "Application Support", "Lnd")
	}
	return "127.0.0.1:10009", filepath.Join(folder, "tls.cert"), filepath.Join(folder, "data", "chain", "bitcoin", "mainnet", "admin.macaroon")
}

// ReadCredentials reads lnd's files. certPath is empty for a certificate that a public authority signed.
func ReadCredentials(address, certPath, macaroonPath string) (deployment Deployment, err error) {
	deployment.Credentials.Address = address
	if certPath != "" {
		if deployment.Credentials.Cert, err = os.ReadFile(certPath); err != nil {
			return Deployment{}, fmt.Errorf("read lnd's certificate: %w", err)
		}
	}
	if deployment.Credentials.Macaroon, err = os.ReadFile(macaroonPath); err != nil {
		return Deployment{}, fmt.Errorf("read lnd's macaroon: %w", err)
	}
	deployment.Files = []string{macaroonPath}
	// In lnd's own layout the macaroon lies among the wallet's files, and the certificate beside its key.
	for _, secrets := range [][2]string{{macaroonPath, "wallet.db"}, {certPath, "tls.key"}} {
		if folder := filepath.Dir(secrets[0]); exists(filepath.Join(folder, secrets[1])) {
			deployment.Files = append(deployment.Files, folder)
		}
	}
	return deployment, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Deploy tests the credentials and stores them encrypted. Of a macaroon that
// can do more than a pod needs, it keeps only a narrower one made from it.
func Deploy(ctx context.Context, dir string, vault *keys.Vault, deployment Deployment) (lightning.Info, error) {
	settings, err := config.Load(dir)
	if err != nil {
		return lightning.Info{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	narrow, err := lnd.Bake(ctx, deployment.Credentials)
	if err != nil {
		return lightning.Info{}, err
	}
	node, err := lnd.Dial(narrow)
	if err != nil {
		return lightning.Info{}, err
	}
	defer node.Close()
	info, err := node.Info(ctx)
	if err != nil {
		return info, err
	}
	if err := checkSameNode(ctx, dir, vault, info); err != nil {
		return info, err
	}
	if err := updateSettings(dir, settings, deployment); err != nil {
		return info, err
	}
	stored, _ := json.Marshal(storedNode{1, info.PubKey, narrow.Address, narrow.Cert, narrow.Macaroon})
	return info, vault.Put(nodeSecret, stored)
}

// checkSameNode refuses to change nodes under open jobs: the new one would say that their payments never were.
func checkSameNode(ctx context.Context, dir string, vault *keys.Vault, info lightning.Info) error {
	if earlier, err := loadNode(vault); err != nil || earlier.PubKey == info.PubKey {
		return nil // credentials that are missing or unreadable are what deploying replaces
	}
	unlock, err := pod.Lock(dir) // a running pod would go on opening jobs on the old node
	if err != nil {
		return fmt.Errorf("this is another node than before, so stop the pod first: %w", err)
	}
	defer unlock()
	book, err := ledger.Open(filepath.Join(dir, ledger.FileName), ledger.Options{})
	if err != nil {
		return err
	}
	defer book.Close()
	return book.View(ctx, func(tx *ledger.Tx) error {
		for _, direction := range []job.Direction{job.Outgoing, job.Incoming} {
			if open, err := tx.OpenJobs(direction); err != nil {
				return err
			} else if i := slices.IndexFunc(open, func(j job.Job) bool { return !j.PaymentHash.IsZero() && j.State.Status() == job.StatusPending }); i >= 0 {
				return fmt.Errorf("this is another node than before, and job %s is still open on the old one; run the pod until it has ended", open[i].ID)
			}
		}
		return nil
	})
}

func updateSettings(dir string, settings config.Config, deployment Deployment) error {
	changed := deployment.Instructions != "" && deployment.Instructions != settings.Instructions
	if changed {
		settings.Instructions = deployment.Instructions
	}
	for _, file := range deployment.Files {
		if path, err := filepath.Abs(file); err != nil {
			return err
		} else if !slices.Contains(settings.Selling.Hide, path) {
			settings.Selling.Hide, changed = append(settings.Selling.Hide, path), true
		}
	}
	if !changed {
		return nil
	}
	return settings.Save(dir)
}

func loadNode(vault *keys.Vault) (stored storedNode, err error) {
	encoded, err := vault.Get(nodeSecret)
	if errors.Is(err, keys.ErrNoSecret) {
		return stored, ErrNotDeployed
	} else if err != nil {
		return stored, err
	}
	if json.Unmarshal(encoded, &stored) != nil || stored.Version != 1 {
		return stored, errors.New("the stored Lightning credentials are in a format that this program does not know; upgrade souk-pod")
	}
	return stored, nil
}

// IsDeployed reports whether the pod has been given a node.
func IsDeployed(vault *keys.Vault) bool {
	_, err := loadNode(vault)
	return !errors.Is(err, ErrNotDeployed)
}

// Connect returns the deployed node, which need not be up, and what there is to say of its macaroon.
func Connect(vault *keys.Vault) (*lnd.Node, pod.Finding, error) {
	stored, err := loadNode(vault)
	if err != nil {
		return nil, pod.Finding{}, err
	}
	node, err := lnd.Dial(lnd.Credentials{Address: stored.Address, Cert: stored.Cert, Macaroon: stored.Macaroon})
	return node, examineMacaroon(stored.Macaroon), err
}

func examineMacaroon(macaroon []byte) pod.Finding {
	finding := pod.Finding{Part: "macaroon", Health: pod.Broken, Remedy: "run `souk-pod deploy` again with lnd's admin macaroon"}
	switch scope, err := lnd.Inspect(macaroon); {
	case err != nil:
		finding.Detail = err.Error()
	case len(scope.Missing) > 0:
		finding.Detail = "it does not allow " + strings.Join(scope.Missing, ", ")
	case len(scope.Excess) > 0:
		finding.Health, finding.Detail = pod.Warning, "it also allows "+strings.Join(scope.Excess, ", ")
	default:
		return pod.Finding{Part: "macaroon", Health: pod.Fine, Detail: "it allows only what the pod needs"}
	}
	return finding
}
