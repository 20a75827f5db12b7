package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/souk-market/souk/pod/agent/sandbox"
)

// privateInHome is hidden even when the owner grants the home folder.
var privateInHome = []string{
	".lnd", ".bitcoin", ".btcd", ".souk-pod", ".ssh", ".gnupg", ".local/share/keyrings", ".local/share/kwalletd",
	".config/credstore", ".config/credstore.encrypted", ".config/systemd", ".bash_history", ".zsh_history",
	".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", // these lie in an installation
}

// privateInSystem matters most to a pod that runs as root.
var privateInSystem = []string{
	"/etc/credstore", "/etc/credstore.encrypted", "/run/credentials", "/var/lib/systemd/credential.secret",
	"/etc/lnd", "/var/lib/lnd", "/opt/lnd", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private",
	"/etc/souk", // the packages keep agents' tokens and the unlock key there
}

// access works out which files a command reaches. argv[0] is absolute.
func access(argv []string, confinement Confinement) (sandbox.Access, error) {
	home, _ := os.UserHomeDir()
	hidden := slices.Concat(confinement.Hidden, privateInSystem, []string{os.Getenv("CREDENTIALS_DIRECTORY")})
	for _, name := range privateInHome {
		hidden = append(hidden, filepath.Join(home, name))
	}
	readable := slices.Concat([]string{argv[0], confinement.Dir}, confinement.Readable, installation(argv[0], home))
	for _, argument := range argv[1:] {
		if info, err := os.Stat(inDir(confinement.Dir, argument)); err == nil && info.Mode().IsRegular() {
			readable = append(readable, inDir(confinement.Dir, argument))
		}
	}
	granted, err := sandbox.NewAccess(readable, confinement.Writable, hidden)
	if err != nil {
		return sandbox.Access{}, fmt.Errorf("confine the agent: %w", err)
	}
	return granted, nil
}

// installation returns the folders that an interpreter such as a virtualenv's,
// pyenv's or nvm's needs: the one above its bin, unless that is the user's own.
func installation(program, home string) (prefixes []string) {
	target, _ := filepath.EvalSymlinks(program)
	for _, path := range []string{program, target} {
		bin := filepath.Dir(path)
		prefix := filepath.Dir(bin)
		if slices.Contains([]string{"bin", "shims"}, filepath.Base(bin)) &&
			!slices.Contains([]string{"/", home, filepath.Join(home, ".local")}, prefix) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func inDir(dir, path string) string {
	if dir == "" || filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path // Join would turn ./x into a name to look up in PATH
}
