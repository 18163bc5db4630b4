package diagnose

import (
	"time"

	"readgate/internal/config"
)

// Clients finds entries under http.clients that give more, or less, than was probably meant.
func Clients(settings config.HTTP) (found []Finding) {
	for _, client := range settings.Clients {
		add := func(problem, fix string) {
			problem = "the client " + client.Name + " " + problem
			found = append(found, Finding{Level: LevelWarning, Problem: problem, Fix: fix})
		}
		if client.Connections == nil {
			add("has every connection, also those that are added later", "List its connections.")
		}
		if client.TokenEnv != "" && client.Groups == nil && settings.OIDC != nil {
			add("has a token, and anyone in a group of that name gets its rights too",
				"Set its groups, or groups: [] for the token alone.")
		}
		if client.HasExpired(time.Now()) {
			add("expired on "+client.Expires, "Remove it, or move the date.")
		}
	}
	return found
}
