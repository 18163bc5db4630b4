package mssql

import (
	"fmt"
	"strings"
	"testing"

	"readgate/internal/connstr"
	"readgate/internal/engine"
)

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"mssql+pyodbc://ro:pw@h:1433/db?driver=ODBC+Driver+18+for+SQL+Server&encrypt=yes":                                        `ro:pw@h\:1433/db encrypt=1 verify=true`,
		"mssql+pymssql://ro:a@b#c/d%e@h/db":                                                                                      `ro:a@b#c/d%e@h\:0/db encrypt=1 verify=false`,
		"sqlserver://ro:pw@h/express?database=db&Encrypt=strict":                                                                 `ro:pw@h\express:0/db encrypt=4 verify=true`,
		`mssql://ro:pw@h\express/db?encrypt=optional`:                                                                            `ro:pw@h\express:0/db encrypt=0 verify=false`,
		"mssql://ro:pw@[::1]/db?INSTANCE=e&multisubnetfailover=True":                                                             `ro:pw@::1\e:0/db encrypt=1 verify=false`,
		"mssql://ro:pw@h,1444?Database=db&encrypt=disable":                                                                       `ro:pw@h\:1444/db encrypt=3 verify=false`,
		"mssql://h/db?user=ro&password=pw&ApplicationIntent=readonly":                                                            `ro:pw@h\:0/db encrypt=1 verify=false replica`,
		`Server=tcp:h\e,1444;Initial Catalog=db;Uid=ro;Pwd=pw;Encrypt=True;TrustServerCertificate=True`:                          `ro:pw@h\e:1444/db encrypt=1 verify=false`,
		"mssql://ro:pw@h/db?log=255&change+password=x&timezone=Asia/Tokyo&guid+conversion=true&protocol=admin&failoverpartner=p": `ro:pw@h\:0/db encrypt=1 verify=false`,
	} {
		u, err := connstr.Parse(text, "mssql")
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		c, err := configFor(u)
		got := fmt.Sprintf(
			`%s:%s@%s\%s:%d/%s encrypt=%d verify=%t%s`,
			c.User,
			c.Password,
			c.Host,
			c.Instance,
			c.Port,
			c.Database,
			c.Encryption,
			c.TLSConfig != nil && !c.TLSConfig.InsecureSkipVerify,
			engine.When(c.ReadOnlyIntent, " replica"),
		)
		if err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
		if c.LogFlags != 0 || c.ChangePassword != "" || c.FailOverPartner != "" || c.Encoding.GuidConversion || c.Encoding.GetTimezone().String() != "UTC" {
			t.Errorf("%s: an option reached the driver", text)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for _, text := range []string{
		"mssql://ro:hush@h:99999/db", "mssql://ro:hush@h/db?encrypt=hush", "mssql://ro:hush@h/db?certificate=hush.pem", "mssql:///hush", "mssql://h/hush",
	} {
		u, _ := connstr.ParseURL(text)
		if _, err := configFor(u); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
