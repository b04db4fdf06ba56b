import "./Sidebar.css";
import {
  FileCog,
  Gauge,
  GitBranch,
  LayoutDashboard,
  LogOut,
  Monitor,
  Moon,
  Route,
  ScrollText,
  Server,
  Sparkles,
  Sun,
  Users,
} from "lucide-react";
import { Link, useLocation } from "wouter";
import { useNodes, useSession } from "../api/queries";
import { signOut } from "../api/token";
import { plural } from "../lib/format";
import { Badge } from "../ui/Badge";
import { Dot } from "../ui/Reason";
import logo from "./logo.svg";
import { chooseTheme, theme } from "./theme";

const places = [
  { href: "/", title: "Overview", icon: LayoutDashboard },
  { href: "/routes", title: "Routes", icon: Route },
  { href: "/requests", title: "Requests", icon: ScrollText },
  { href: "/limits", title: "Limits", icon: Gauge },
  { href: "/upstreams", title: "Upstreams", icon: Server },
  { href: "/models", title: "Models", icon: Sparkles },
  { href: "/releases", title: "Releases", icon: GitBranch },
  { href: "/consumers", title: "Consumers", icon: Users },
  { href: "/config", title: "Config", icon: FileCog },
];

const themes = {
  system: { icon: Monitor, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

export function Sidebar({ lost }: { lost: boolean }) {
  const section = `/${useLocation()[0].split("/")[1]}`.replace("/explain", "/requests");
  const session = useSession().data;
  const fleet = useNodes().data;
  const { choice } = theme.useValue();
  const { icon: ThemeIcon, next } = themes[choice];
  const themeTitle = `Theme: ${choice}. Change to ${next}`;
  return (
    <header className="sidebar">
      <div className="brand">
        <img src={logo} alt="" width={24} height={24} />
        Tidegate
      </div>
      <nav aria-label="Pages">
        {places.map(({ href, title, icon: Icon }) => (
          <Link key={href} href={href} aria-current={href === section ? "page" : undefined}>
            <Icon />
            {title}
          </Link>
        ))}
      </nav>
      <div className="sidebar-fleet small">
        <Link href="/config/nodes" className="mark name">
          <Dot colour={lost ? "var(--errors)" : "var(--passed)"} />
          {lost ? "Not connected" : "Connected"}
        </Link>
        <span className="muted clip">{fleet && `${fleet.fleet} · ${plural(fleet.nodes?.length ?? 0, "node")}`}</span>
      </div>
      <div className="sidebar-operator small">
        <span className="clip" title="The name of your token">
          {session?.name}
        </span>
        {session?.role !== "admin" && <Badge>{session?.role}</Badge>}
        <button type="button" className="button icon push" aria-label={themeTitle} title={themeTitle} onClick={() => chooseTheme(next)}>
          <ThemeIcon />
        </button>
        <button type="button" className="button icon" aria-label="Sign out" title="Sign out" onClick={signOut}>
          <LogOut />
        </button>
      </div>
    </header>
  );
}
