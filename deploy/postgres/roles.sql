-- Warden's roles and databases. Run it once with psql, with the four passwords in the environment, as a superuser or
-- as a role with CREATEROLE and CREATEDB, which is what managed services provide.
-- Then "warden migrate", as warden_owner, makes the tables and grants the other roles their rights.
\getenv owner WARDEN_OWNER_PASSWORD
\getenv api WARDEN_API_PASSWORD
\getenv relay WARDEN_RELAY_PASSWORD
\getenv archiver WARDEN_ARCHIVER_PASSWORD

CREATE ROLE warden_owner LOGIN PASSWORD :'owner';
CREATE ROLE warden_api LOGIN PASSWORD :'api';
CREATE ROLE warden_relay LOGIN PASSWORD :'relay';
CREATE ROLE warden_archiver LOGIN PASSWORD :'archiver';

-- Only a member of a role may create a database that the role owns.
GRANT warden_owner TO CURRENT_USER;
CREATE DATABASE warden OWNER warden_owner ENCODING 'UTF8' TEMPLATE template0;
CREATE DATABASE warden_audit OWNER warden_owner ENCODING 'UTF8' TEMPLATE template0;

REVOKE ALL ON DATABASE warden, warden_audit FROM PUBLIC;
GRANT CONNECT ON DATABASE warden, warden_audit TO warden_api, warden_relay, warden_archiver;
