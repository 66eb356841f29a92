import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** One name node and one data node on loopback. Arguments: a directory, and two ports. */
public class Mini {
  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    settings.set("dfs.namenode.rpc-bind-host", "127.0.0.1");
    settings.set("dfs.namenode.http-bind-host", "127.0.0.1");
    settings.set("dfs.datanode.hostname", "127.0.0.1");
    // Otherwise a client sleeps for half a second as it closes each file.
    settings.set("dfs.namenode.file.close.num-committed-allowed", "1");
    new MiniDFSCluster.Builder(settings, new File(arguments[0]))
        .numDataNodes(1)
        .nameNodePort(Integer.parseInt(arguments[1]))
        .nameNodeHttpPort(Integer.parseInt(arguments[2]))
        .build()
        .waitActive();
    System.out.println("HDFS is ready");
    Thread.currentThread().join();
  }
}
