<clickhouse>
    <profiles>
        <default/>
        <!-- The engine logs itself in as "default", with no password, and so takes that user's only session. -->
        <engine>
            <max_sessions_for_user>1</max_sessions_for_user>
        </engine>
        <!-- A big query spills to disk, where a memory limit would make it fail. -->
        <service>
            <max_bytes_before_external_group_by>67108864</max_bytes_before_external_group_by>
            <max_bytes_before_external_sort>67108864</max_bytes_before_external_sort>
            <max_bytes_ratio_before_external_group_by>0</max_bytes_ratio_before_external_group_by>
            <max_bytes_ratio_before_external_sort>0</max_bytes_ratio_before_external_sort>
            <prefer_external_sort_block_bytes>2097152</prefer_external_sort_block_bytes>
            <min_free_disk_space_for_temporary_data from_env="FLOOR"/>
            <max_threads>4</max_threads>
            <log_queries>0</log_queries>
            <!-- Most queries read a few granules, and these would cost them a third of their time. -->
            <local_filesystem_read_method>pread</local_filesystem_read_method>
            <use_query_condition_cache>0</use_query_condition_cache>
            <send_profile_events>0</send_profile_events>
            <log_processors_profiles>0</log_processors_profiles>
            <query_profiler_real_time_period_ns>0</query_profiler_real_time_period_ns>
            <query_profiler_cpu_time_period_ns>0</query_profiler_cpu_time_period_ns>
        </service>
    </profiles>
    <users>
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>engine</profile>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </default>
        <readback>
            <password_sha256_hex>%x</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>service</profile>
        </readback>
    </users>
</clickhouse>
