package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"readgate/internal/config"
)

// serverName is readgate's key in a client's list of servers.
const serverName = "readgate"

// Launch is how a client starts the server.
type Launch struct {
	Command string   `json:"command" toml:"command"`
	Args    []string `json:"args" toml:"args"`
}

// Client is an MCP client, and its configuration file for the current user.
type Client struct {
	Name, Title, Path string
	section           string // the key that holds the servers
	typed             bool   // an entry says "type": "stdio"
}

// Clients lists the clients that [Client.Install] knows.
func Clients() []Client {
	home := config.Resolve("", "~")
	// %AppData%, ~/Library/Application Support or ~/.config.
	settings, _ := os.UserConfigDir()
	settings = cmp.Or(settings, home)
	gemini := filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json")
	desktop := filepath.Join(settings, "Claude", "claude_desktop_config.json")
	// Windows gives the MSIX build of Claude Desktop a private %AppData%.
	if local := os.Getenv("LOCALAPPDATA"); local != "" {
		if found, _ := fs.Glob(os.DirFS(local), "Packages/Claude_*/LocalCache/Roaming/Claude"); len(found) > 0 {
			desktop = filepath.Join(local, found[0], filepath.Base(desktop))
		}
	}
	return []Client{
		{"claude-code", "Claude Code", filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"), "mcpServers", true},
		{"claude-desktop", "Claude Desktop", desktop, "mcpServers", false},
		{"cursor", "Cursor", filepath.Join(home, ".cursor", "mcp.json"), "mcpServers", true},
		{"vscode", "VS Code", filepath.Join(settings, "Code", "User", "mcp.json"), "servers", true},
		{"codex", "Codex", filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml"), "mcp_servers", false},
		{"gemini", "Gemini CLI", gemini, "mcpServers", false},
	}
}

// Snippet returns a configuration file that holds only readgate.
func (c Client) Snippet(launch Launch) (string, error) { return c.merged("", launch) }

// Install registers the server. If it is there already, only its command and
// arguments change. It reports whether a backup was made.
func (c Client) Install(launch Launch) (backedUp bool, err error) {
	file, err := readFile(c.Path, maxClientFileBytes)
	if err != nil {
		return false, err
	}
	text, err := c.merged(file.text, launch)
	if err != nil {
		return false, fmt.Errorf("%s was left as it is: %w. Repair it, or paste in what --print shows", c.Path, err)
	}
	return file.exists && text != file.text, file.replace(text)
}

func (c Client) merged(text string, launch Launch) (string, error) {
	if filepath.Ext(c.Path) == ".toml" {
		return c.mergedTOML(terminated(text), launch)
	}
	root, err := hujson.Parse([]byte(cmp.Or(strings.TrimSpace(text), "{}") + "\n"))
	if err != nil {
		// The library's message may quote the file, and so a token.
		return "", fmt.Errorf("it is not valid JSON %s", position.FindString(err.Error()))
	}
	entry, err := member(&root, c.section, serverName)
	if err != nil {
		return "", err
	}
	if entry.Find("/url") != nil || entry.Find("/httpUrl") != nil { // an entry for a gateway is replaced whole
		entry.Value = new(hujson.Object)
	}
	for _, setting := range []struct {
		key   string
		value any
	}{{"type", "stdio"}, {"command", launch.Command}, {"args", launch.Args}} {
		if setting.key == "type" && !c.typed {
			continue
		}
		literal, err := json.Marshal(setting.value)
		if err != nil {
			return "", err
		}
		place, err := member(&root, c.section, serverName, setting.key)
		if err != nil {
			return "", err
		}
		place.Value = hujson.Literal(literal)
	}
	return string(root.Pack()), nil
}

var position = regexp.MustCompile(`line \d+, column \d+`)

// member returns the value at a path of keys, and adds those that are absent.
func member(value *hujson.Value, path ...string) (*hujson.Value, error) {
	for depth, key := range path {
		object, ok := value.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("what should hold %q is not an object", key)
		}
		i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return m.Name.Value.(hujson.Literal).String() == key })
		if i < 0 {
			// A comment at the end stays beside the member that it was written for.
			closing := "\n" + strings.Repeat("  ", depth)
			before := strings.TrimRight(string(object.AfterExtra), " \t\n") + closing + "  "
			i, object.AfterExtra = len(object.Members), hujson.Extra(closing)
			object.Members = append(object.Members, hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: hujson.Extra(before), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: new(hujson.Object)},
			})
		}
		value = &object.Members[i].Value
	}
	return value, nil
}

var (
	tomlEntry  = regexp.MustCompile(`(?m)^(\[mcp_servers\.["']?` + serverName + `["']?\].*\n)((?:[^\[\n].*\n|\n)*)`)
	tomlLaunch = regexp.MustCompile(`(?m)^[ \t]*(?:(?:command|url|bearer_token_env_var)[ \t]*=.*|args[ \t]*=[ \t]*\[(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\]"'])*\].*)\n`)
)

func (c Client) mergedTOML(text string, launch Launch) (string, error) {
	before, _, err := c.splitTOML(text)
	if err != nil {
		return "", errors.New("it is not valid TOML")
	}
	lines, err := toml.Marshal(launch)
	if err != nil {
		return "", err
	}
	switch span := tomlEntry.FindStringSubmatchIndex(text); {
	case span != nil:
		text = text[:span[3]] + string(lines) + tomlLaunch.ReplaceAllString(text[span[4]:span[5]], "") + text[span[5]:]
	case text != "":
		text += "\n"
		fallthrough
	default:
		text += "[" + c.section + "." + serverName + "]\n" + string(lines)
	}
	if after, entry, err := c.splitTOML(text); err != nil || entry["command"] != launch.Command || !reflect.DeepEqual(before, after) {
		return "", errors.New("its servers are not written as [mcp_servers.NAME] tables")
	}
	return text, nil
}

// splitTOML returns readgate's entry, and everything else.
func (c Client) splitTOML(text string) (rest, entry map[string]any, err error) {
	rest = map[string]any{}
	err = toml.Unmarshal([]byte(text), &rest)
	servers, _ := rest[c.section].(map[string]any)
	entry, _ = servers[serverName].(map[string]any)
	if delete(servers, serverName); len(servers) == 0 {
		delete(rest, c.section)
	}
	return rest, entry, err
}
