-- Makes a PostgreSQL database as it was when it was created, since dropping it would end its idle connections.
-- An extension that another user has added stays, because we could not add it again.
DO $empty$
DECLARE
    object record;
BEGIN
    FOR object IN
        SELECT 1 AS turn, format('EVENT TRIGGER IF EXISTS %I', evtname) AS words FROM pg_event_trigger
        WHERE pg_has_role(evtowner, 'USAGE') AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
        UNION ALL SELECT 2, format('PUBLICATION IF EXISTS %I', pubname) FROM pg_publication
        UNION ALL SELECT 3, format('EXTENSION IF EXISTS %I', extname) FROM pg_extension
        WHERE extname <> 'plpgsql' AND pg_has_role(extowner, 'USAGE')
        UNION ALL SELECT 4, format('SERVER IF EXISTS %I', srvname) FROM pg_foreign_server
        UNION ALL SELECT 5, format('SCHEMA IF EXISTS %I', nspname) FROM pg_namespace
        WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
            AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
            AND (nspname <> 'public' OR pg_has_role(nspowner, 'USAGE') AND oid NOT IN (
                SELECT extnamespace FROM pg_extension WHERE NOT pg_has_role(extowner, 'USAGE')))
        UNION ALL SELECT 0, format('%s IF EXISTS %s', replace(type, '-', ' '), identity)
        FROM (SELECT tableoid, oid FROM pg_cast UNION ALL SELECT tableoid, oid FROM pg_foreign_data_wrapper) AS own,
            pg_identify_object(own.tableoid, own.oid, 0)
        WHERE own.oid >= 16384 AND own.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype IN ('e', 'i'))
        ORDER BY 1
    LOOP
        EXECUTE format('DROP %s CASCADE', object.words);
    END LOOP;

    -- If the schema `public` had to stay, what is in it goes one by one.
    LOOP
        SELECT type, identity INTO object FROM pg_depend AS own, pg_identify_object(classid, objid, 0)
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace('public') AND deptype = 'n'
            AND classid <> 'pg_extension'::regclass
            AND NOT EXISTS (SELECT FROM pg_depend
                WHERE (classid, objid, objsubid) = (own.classid, own.objid, 0) AND deptype IN ('e', 'i')
                    AND (refclassid, refobjid) <> (classid, objid))
        ORDER BY type <> 'table' LIMIT 1;
        EXIT WHEN NOT FOUND;
        EXECUTE format('DROP %s %s CASCADE', replace(object.type, 'statistics object', 'statistics'), object.identity);
    END LOOP;

    IF to_regnamespace('public') IS NULL THEN
        CREATE SCHEMA public;
        COMMENT ON SCHEMA public IS 'standard public schema';
        IF current_setting('server_version_num')::integer >= 150000 THEN
            ALTER SCHEMA public OWNER TO pg_database_owner;
            GRANT USAGE ON SCHEMA public TO PUBLIC;
        ELSE
            GRANT ALL ON SCHEMA public TO PUBLIC;
        END IF;
    END IF;

    FOR object IN
        SELECT DISTINCT defaclrole::regrole AS owner, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS other,
            CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' ELSE 'SCHEMAS' END AS kind
        FROM pg_default_acl, aclexplode(defaclacl)
        WHERE defaclnamespace = 0 AND defaclobjtype IN ('r', 'S', 'n') AND grantee <> defaclrole
            AND pg_has_role(defaclrole, 'USAGE')
    LOOP
        EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %s REVOKE ALL ON %s FROM %s', object.owner, object.kind, object.other);
    END LOOP;
    PERFORM lo_unlink(oid) FROM pg_largeobject_metadata;
    IF pg_has_role((SELECT datdba FROM pg_database WHERE datname = current_database()), 'USAGE') THEN
        EXECUTE format('ALTER DATABASE %I RESET ALL', current_database());
    END IF;
END
$empty$;
