package look

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
)

//go:embed assets
var assets embed.FS

// AssetPattern is where a ServeMux must route to ServeAsset.
const AssetPattern = "GET /assets/{name}"

// ServeAsset serves the stylesheets and the icon that the layout links to.
func ServeAsset(w http.ResponseWriter, r *http.Request) {
	secure(w.Header())
	name := r.PathValue("name")
	if r.URL.RequestURI() == assetURLs[name] {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assets, "assets/"+name)
}

// assetURLs change with each file's content, so browsers may keep a file for good.
var assetURLs = func() map[string]string {
	urls := map[string]string{}
	entries, _ := fs.ReadDir(assets, "assets") // Embedded files are always readable.
	for _, entry := range entries {
		content, _ := assets.ReadFile("assets/" + entry.Name())
		sum := sha256.Sum256(content)
		urls[entry.Name()] = fmt.Sprintf("/assets/%s?v=%x", entry.Name(), sum[:6])
	}
	return urls
}()
